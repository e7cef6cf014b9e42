"""Adds and deletes users, resets passwords, and makes an admin where nobody could sign in yet."""

import os
import secrets
from pathlib import Path

from orchestrator.actions.inputs import check_name
from orchestrator.config import Config
from orchestrator.model.errors import Invalid, Unavailable
from orchestrator.store import audit, users
from orchestrator.store.database import Database

FIRST_ADMIN = "admin"


def random_password() -> str:
    return secrets.token_hex(10)


def create(
    db: Database, by: str, username: str, password: str, role: users.Role, **about: str | None
) -> None:
    """`about` is the email, first_name and last_name. Conflict if the name is taken."""
    check_name("username", username)
    if ":" in username or username != username.strip():
        raise Invalid("A username can hold no colon, and cannot begin or end with a space.")
    for field, text in about.items():
        if text:
            check_name(field.replace("_", " "), text)
    hashed = _hash(password)
    with db.write() as c:
        users.add(c, username, hashed, role, **about)
        audit.record(c, by, "create_user", detail=f"{username}: {role.name}")


def reset_password(db: Database, by: str, username: str, password: str) -> None:
    """Also ends the user's sessions and tokens."""
    hashed = _hash(password)
    with db.write() as c:
        users.set_password(c, users.get(c, username).username, hashed)
        audit.record(c, by, "reset_password", detail=username)
    _forget_first_password(db.config, username)


def delete(db: Database, by: str, username: str) -> None:
    with db.write() as c:
        users.remove(c, users.get(c, username).username)
        audit.record(c, by, "delete_user", detail=username)
    _forget_first_password(db.config, username)


def _hash(password: str) -> str:
    if not password:
        raise Invalid("The password is empty. Give one, or --use-random-password.")
    return users.hash_password(password)


def _forget_first_password(config: Config, username: str) -> None:
    if username == FIRST_ADMIN:
        password_file(config).unlink(missing_ok=True)


def password_file(config: Config) -> Path:
    return Path(config.home, "orchestrator-admin-password.txt")


def ensure_admin(db: Database) -> str | None:
    """The new admin's password, or None if there are users already."""
    with db.read() as c:
        if users.every(c):
            return None
    password = random_password()
    hashed = users.hash_password(password)
    with db.write() as c:
        if users.every(c):
            return None  # Another server was faster.
        # Before the commit, so that no crash leaves an admin whose password nobody knows.
        _keep(password_file(db.config), password)
        users.add(c, FIRST_ADMIN, hashed, users.Role.Admin)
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
