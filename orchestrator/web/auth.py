"""Tells who is calling, from a password, a bearer token or a session cookie."""

import hmac
import logging
import math
import secrets
import threading
import time
from base64 import b64decode
from collections import OrderedDict
from hashlib import sha256
from typing import Literal, NamedTuple

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.exceptions import HTTPException
from starlette.requests import Request

from orchestrator.store import users
from orchestrator.store.database import Database
from orchestrator.store.users import User

COOKIE = "orchestrator_session"
BROWSER_COOKIE = "orchestrator_browser"  # It opens nothing, and outlasts signing out.
SESSION_SECONDS = 30 * 86400
BROWSER_SECONDS = 365 * 86400
FAILURE_SECONDS = 60
_TRIES = 5

Purpose = Literal["session", "token", "browser"]
log = logging.getLogger(__name__)


class Guess(NamedTuple):
    username: str
    proof: bytes  # Of the name and the password.
    source: str  # An address, or the id of a browser in which this user has signed in before.
    is_familiar: bool = False

    def limits(self) -> dict[object, int]:
        """How many different wrong passwords each culprit may send."""
        own: dict[object, int] = {(self.source, self.username): _TRIES}
        if self.is_familiar:  # Whoever else guesses, even from its address, cannot lock it out.
            return own
        return own | {(self.source, None): 30, (None, self.username): 100}


class Throttle:
    """Counts wrong passwords. A count is dropped a minute after it began."""

    def __init__(self) -> None:
        self._failures: OrderedDict[object, tuple[int, float]] = OrderedDict()

    def check(self, guess: Guess) -> None:
        for culprit, limit in {guess: _TRIES, **guess.limits()}.items():
            count, until = self._failures.get(culprit, (0, 0))
            if count >= limit and (wait := until - time.monotonic()) > 0:
                seconds = str(math.ceil(wait))
                message = f"Too many wrong passwords. Try again in {seconds} seconds."
                raise HTTPException(429, message, {"Retry-After": seconds})

    def note_failure(self, guess: Guess) -> None:
        now = time.monotonic()
        while self._failures and next(iter(self._failures.values()))[1] <= now:
            self._failures.popitem(last=False)
        # A script that repeats an old password learns nothing, and so holds up only itself.
        for culprit in [guess] if guess in self._failures else [guess, *guess.limits()]:
            count, until = self._failures.get(culprit, (0, now + FAILURE_SECONDS))
            self._failures[culprit] = count + 1, until


class Authenticator:
    """Reads the user's row for every call, so a deletion or a new password counts at once."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._throttle = Throttle()
        self._hashing = threading.Lock()  # Each scrypt takes 32 MB and a core.
        self._proof_key = secrets.token_bytes()
        self._proofs: dict[str, bytes] = {}  # Of the passwords that scrypt has accepted.

    def identify(self, request: Request) -> User | None:
        """None without credentials or with a stale cookie. Wrong credentials raise a 401."""
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        if session := self._read("session", request.cookies.get(COOKIE, "")):
            return session[0]
        is_page = not request.scope["path"].startswith(("/api/", "/metrics"))
        if is_page and "text/html" in request.headers.get("accept", ""):
            return None  # What a browser has in the header is its login to a proxy.
        if scheme.lower() == "bearer":
            if token := self._read("token", credentials.strip()):
                return token[0]
            raise HTTPException(401, "The token is wrong or has expired. POST /auth/token anew.")
        if scheme.lower() == "basic":
            try:
                username, _, password = _text(b64decode(credentials)).partition(":")
            except ValueError:
                raise HTTPException(401, "The Basic credentials are not in base64.") from None
            return self.check_password(request, username, password)
        return None

    def check_password(self, request: Request, username: str, password: str) -> User:
        address = request.client.host if request.client else ""
        with self._db.read() as c:
            user = None if "\0" in username else users.find(c, username)
        stored = user.password_hash if user else users.NO_PASSWORD
        proof = hmac.digest(self._proof_key, ascii((username, stored, password)).encode(), "sha256")
        guess = Guess(username, proof, address)
        browser = self._read("browser", request.cookies.get(BROWSER_COOKIE, ""))
        if browser and browser[0].username == username:
            guess = Guess(username, proof, browser[1], is_familiar=True)
        self._throttle.check(guess)
        if user and self._proofs.get(username) == proof:
            return user
        with self._hashing:
            self._throttle.check(guess)  # Guesses may have queued up here.
            known = self._proofs.get(username) == proof
            if not (known or users.password_matches(stored, password)) or not user:
                self._throttle.note_failure(guess)
                # An unknown name may be a password typed into the wrong field.
                log.warning("login.failed user=%s address=%r", user and user.username, address)
                raise HTTPException(401, "The username or password is wrong.")
            self._proofs[username] = proof
        return user

    def issue(self, purpose: Purpose, user: User) -> str:
        return self._signer(purpose).dumps([user.username, secrets.token_hex(8), user.session_salt])

    def sign_out(self, request: Request) -> None:
        if session := self._read("session", request.cookies.get(COOKIE, "")):
            with self._db.write() as c:
                users.sign_out(c, session[1], SESSION_SECONDS)

    def _read(self, purpose: Purpose, signed: str) -> tuple[User, str] | None:
        """The user and the id of a valid cookie or token."""
        lifetimes = {"session": SESSION_SECONDS, "browser": BROWSER_SECONDS}
        lifetime = lifetimes.get(purpose, self._db.config.jwt_expiration_time)
        try:
            username, serial, salt = self._signer(purpose).loads(signed, max_age=lifetime)
        except BadData:
            return None
        with self._db.read() as c:
            user = users.find(c, username)
            ended = purpose == "session" and users.is_signed_out(c, serial)
        return (user, serial) if user and user.session_salt == salt and not ended else None

    def _signer(self, purpose: Purpose) -> URLSafeTimedSerializer:
        # The last key signs, and any verifies, so sessions outlast a change of keys.
        keys = self._db.cipher.keys[::-1]
        return URLSafeTimedSerializer(keys, purpose, signer_kwargs={"digest_method": sha256})


def _text(credentials: bytes) -> str:
    """Browsers and curl send UTF-8; Python's requests and urllib3 send Latin-1."""
    try:
        return credentials.decode()
    except UnicodeDecodeError:
        return credentials.decode("latin-1")
