"""Makes an admin where nobody could sign in yet."""

import os
import secrets
from pathlib import Path

from orchestrator.config import Config
from orchestrator.model.errors import Unavailable
from orchestrator.store import users
from orchestrator.store.database import Database

USERNAME = "admin"


def password_file(config: Config) -> Path:
    return Path(config.home, "orchestrator-admin-password.txt")


def ensure(db: Database) -> str | None:
    """The new admin's password, or None if there are users already."""
    with db.read() as c:
        if users.every(c):
            return None
    password = secrets.token_hex(10)
    hashed = users.hash_password(password)
    with db.write() as c:
        if users.every(c):
            return None  # Another server was faster.
        # Before the commit, so that no crash leaves an admin whose password nobody knows.
        _keep(password_file(db.config), password)
        users.add(c, USERNAME, hashed, users.Role.Admin)
    return password


def _keep(path: Path, password: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"{password}\n")
    except OSError as error:
        raise Unavailable(
            f"Cannot write the first password to {path}: {error.strerror}. "
            "Make the folder writable, or add a user with `orchestrator users create`."
        ) from None
