"""The one spelling of an asset's URI."""

from urllib.parse import parse_qsl, urlencode, urlsplit


def normal_uri(given: object) -> str:
    """As Airflow stores it: no login, no trailing slash, and the query in order."""
    uri = str(given)
    if not uri.strip() or len(uri) > 3000:
        raise ValueError("An asset needs a name or URI of 1 to 3000 characters.")
    parts = urlsplit(uri)
    if not parts.scheme or parts.scheme.startswith("x-"):
        return uri
    if parts.scheme == "airflow":
        raise ValueError(f"The scheme of asset {uri!r} is reserved; choose another.")
    return parts._replace(
        netloc=parts.netloc.rpartition("@")[2],
        path=parts.path.rstrip("/") or "/",
        query=urlencode(sorted(parse_qsl(parts.query))),
        fragment="",
    ).geturl()
