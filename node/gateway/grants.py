"""The gateway's keys and authorized callers: one paired device, and clients with a JWT."""

import hashlib
import hmac
import secrets
import string
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from pydantic import Field

from hub.protocol.agent_url.address import KEY_CLAIM
from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from node.gateway.rights import METHODS, OTHER_NAMES, SYSTEM, GatewayCaller
from node.gateway.settings import (
    AuthorizedClient,
    Device,
    IssuedToken,
    NewClient,
    PairingCode,
    gateway_folder,
)
from node.home import Home
from node.home_files import read_model, write_model

_CODE_LIFE = timedelta(minutes=5)
_LOCK = timedelta(minutes=15)
_FAILURES = 5
_AUDIENCE = "aginx-auth"
_CLAIMS = ["sub", "name", "agents", "methods", "sys", "iat", "exp", "aud"]


def now() -> datetime:
    return datetime.now(UTC)


class _Stored(Model):
    key: str = Field(pattern=r"^[0-9a-f]{64}$", repr=False)
    jwt_secret: str = Field(min_length=32, repr=False)
    pairing: PairingCode | None = None
    failures: int = 0
    locked_until: datetime | None = None
    device: Device | None = None
    device_token_hash: str = ""
    clients: dict[str, AuthorizedClient] = {}


class Grants:
    def __init__(self, home: Home, on_change: Callable[[], None]) -> None:
        self._file = gateway_folder(home) / "access.json"
        self._on_change = on_change
        self._stored = (
            read_model(self._file, _Stored)
            if self._file.exists()
            else _Stored(key=secrets.token_hex(32), jwt_secret=secrets.token_hex(32))
        )

    def private_key(self) -> bytes:
        """Return the X25519 key, saving it first so that no client pins an unsaved key."""
        if not self._file.exists():
            self._change()
        return bytes.fromhex(self._stored.key)

    @property
    def pairing(self) -> PairingCode | None:
        code = self._stored.pairing
        # The upper bounds undo what a clock that was ahead has dated.
        return code if code and now() < code.expires_at <= now() + _CODE_LIFE else None

    @property
    def locked_until(self) -> datetime | None:
        until = self._stored.locked_until
        return until if until and now() < until <= now() + _LOCK else None

    @property
    def device(self) -> Device | None:
        return self._stored.device

    @property
    def clients(self) -> list[AuthorizedClient]:
        return list(self._stored.clients.values())

    def pair(self) -> PairingCode:
        if self.device:
            raise AnetError(
                Reason.WRONG_STATE,
                f"The device {self.device.name!r} is bound, and only one can be; run "
                "`anet unbind` first, or give the other a token with `anet auth`.",
            )
        if until := self.locked_until:
            raise AnetError(
                Reason.LOGIN_LOCKED,
                f"Pairing is locked after {_FAILURES} wrong codes; try again after "
                f"{until.astimezone():%H:%M:%S}, or issue a token with `anet auth`.",
            )
        code = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(6))
        pairing = PairingCode(code=code, expires_at=now() + _CODE_LIFE)
        self._change(pairing=pairing)
        return pairing

    def bind(self, code: str, name: str) -> str | None:
        """Bind a device and return its token. Wrong codes count only while a code is active."""
        if self.pairing is None:
            return None
        if not hmac.compare_digest(code.encode(), self.pairing.code.encode()):
            if self._stored.failures + 1 < _FAILURES:
                self._change(failures=self._stored.failures + 1)
            else:
                self._change(failures=0, pairing=None, locked_until=now() + _LOCK)
            return None
        token = f"token-{secrets.token_hex(16)}"
        device = Device(id=f"device-{secrets.token_hex(4)}", name=name, bound_at=now())
        self._change(failures=0, pairing=None, device=device, device_token_hash=_hash(token))
        return token

    def unbind(self) -> None:
        if not (self.device or self.pairing):
            raise AnetError(Reason.NOT_FOUND, "No device is bound; `anet pair` binds one.")
        self._change(pairing=None, device=None, device_token_hash="")

    def authorize(self, new: NewClient, aids: list[str]) -> IssuedToken:
        import jwt

        from hub.protocol.agent_url.encryption import key_id_of

        issued = now().replace(microsecond=0)
        client = AuthorizedClient(
            **dict(new) | {"methods": _known_methods(new)},
            id=f"client-{secrets.token_hex(4)}",
            aids=aids,
            created_at=issued,
            expires_at=issued + timedelta(days=new.days),
        )
        self._change(clients=self._stored.clients | {client.id: client})
        claims = client.model_dump(include={"name", "agents", "methods", "sys"})
        claims |= {"sub": client.id, "iat": issued, "exp": client.expires_at, "aud": _AUDIENCE}
        claims[KEY_CLAIM] = key_id_of(self.private_key())
        token = jwt.encode(claims, self._stored.jwt_secret, "HS256")
        return IssuedToken(**dict(client), token=token)

    def revoke(self, holder: str) -> None:
        if self.device and self.device.id == holder:
            return self.unbind()
        if holder not in self._stored.clients:
            raise AnetError(Reason.NOT_FOUND, "No client has that id; `anet auths` lists them.")
        return self._change(clients={c.id: c for c in self.clients if c.id != holder})

    def holder_of(self, token: str) -> GatewayCaller | None:
        import jwt

        if self.device and hmac.compare_digest(_hash(token), self._stored.device_token_hash):
            return self.caller(self.device.id)
        try:
            claims = jwt.decode(
                token, self._stored.jwt_secret, ["HS256"], {"require": _CLAIMS}, audience=_AUDIENCE
            )
        except jwt.InvalidTokenError:
            return None
        return self.caller(claims["sub"]) if claims["sub"] in self._stored.clients else None

    def caller(self, holder: str) -> GatewayCaller | None:
        """Return a token holder's rights from the stored record, or None if no longer valid."""
        if self.device and self.device.id == holder:
            return GatewayCaller(holder, self.device.name, "owner", sys=True)
        client = self._stored.clients.get(holder)
        if client is None or client.expires_at <= now():
            return None
        aids, methods = frozenset(client.aids), frozenset(client.methods)
        return GatewayCaller(holder, client.name, "admitted", aids, methods, client.sys)

    def _change(self, **changes: object) -> None:
        changed = self._stored.model_copy(update=changes)
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        write_model(self._file, changed)
        self._stored = changed
        self._on_change()


def _known_methods(new: NewClient) -> list[str]:
    methods = [OTHER_NAMES.get(method, method) for method in new.methods]
    for method in methods:
        if method not in METHODS:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"There is no method {method!r}; choose from {', '.join(sorted(METHODS))}.",
            )
        if method in SYSTEM and not new.sys:
            raise AnetError(Reason.INVALID_INPUT, f"{method} needs system rights; add --system.")
    return methods


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
