"""Which names mark their values as secret."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

MASK = "***"
_WORDS = (
    *("access_key", "api_key", "apikey", "auth_header", "authorization", "bearer"),
    *("connection_string", "dsn", "keyfile_dict", "passphrase", "passwd", "password"),
    *("private_key", "proxies", "proxy", "secret", "service_account", "service_key"),
    *("token", "webhook_url"),
)
_SEPARATORS = re.compile(r"\W+")


def is_sensitive(name: object, extra_words: Iterable[str] = ()) -> bool:
    """Whether the name of a Variable, or a key, holds a sensitive word in any case."""
    if not isinstance(name, str):
        return False
    folded = _fold(name)
    return any(word in folded for word in (*_WORDS, *map(_fold, extra_words)) if word)


def redact(value: Any, extra_words: Iterable[str] = ()) -> Any:
    """A copy of JSON-like data in which whatever stands under a sensitive key is masked."""
    words = tuple(extra_words)

    def walk(each: Any, hidden: bool) -> Any:
        if isinstance(each, Mapping):
            return {key: walk(each[key], hidden or is_sensitive(key, words)) for key in each}
        if isinstance(each, list | tuple):
            return [walk(item, hidden) for item in each]
        return MASK if hidden and each is not None else each

    return walk(value, hidden=False)


def _fold(name: str) -> str:
    return _SEPARATORS.sub("_", name.strip().lower())
