"""Self-certifying names and signatures: Ed25519 in JWS, over canonical JSON (RFC 8785).

A failed verification raises `AnetError` (`unverified`) with the cause.
"""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from jwt import PyJWTError, api_jws

from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import Inception, KeyLog, Rotation

Statement = Mapping[str, Any]

GRACE_SECONDS = 3600
"""How long a key stays valid after an ordinary rotation."""

_CID_PREFIX = bytes([0x01, 0x55, 0x12, 0x20])  # CIDv1, raw bytes, SHA-256, 32 bytes long


def unverified(problem: str) -> AnetError:
    return AnetError(Reason.UNVERIFIED, f"{problem}; do not rely on it.")


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def canonical(statement: Statement) -> bytes:
    return rfc8785.dumps(dict(statement))


def content_id(data: bytes) -> str:
    cid = _CID_PREFIX + hashlib.sha256(data).digest()
    return "b" + base64.b32encode(cid).decode().rstrip("=").lower()


def event_id(event: Inception | Rotation) -> str:
    return content_id(canonical(event.model_dump()))


def aid_of(log: KeyLog) -> str:
    return event_id(log.inception)


def sign(key: Ed25519PrivateKey, statement: Statement) -> str:
    return encode(key.sign(canonical(statement)))


def verifies(public_key: str, statement: Statement | bytes, signature: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(decode(public_key))
        signed = statement if isinstance(statement, bytes) else canonical(statement)
        key.verify(raw := decode(signature), signed)
    except (InvalidSignature, ValueError):
        return False
    return encode(raw) == signature  # Base64 can spell the same bytes in several ways.


def registration_statement(log: KeyLog, alias: str, network_id: str) -> Statement:
    return {"type": "register", "aid": aid_of(log), "alias": alias, "network": network_id}


@dataclass(frozen=True)
class Signer:
    aid: str
    key_number: int
    key: Ed25519PrivateKey

    def jws(self, statement: Statement) -> str:
        header = {"kid": f"did:anet:{self.aid}#{self.key_number}", "typ": "JOSE"}
        return api_jws.encode(canonical(statement), self.key, "EdDSA", header)


class Keys:
    """A key log whose events have all been verified."""

    def __init__(self, log: KeyLog, aid: str | None = None) -> None:
        self.aid = aid_of(log)
        self.log = log
        if aid not in (None, self.aid):
            raise unverified("The key log is another identity's")
        for before, rotation in zip(log.events, log.rotations, strict=False):
            unsigned = rotation.model_dump(exclude={"signature"})
            if (rotation.seq, rotation.previous) != (before.seq + 1, event_id(before)):
                raise unverified(f"Event {before.seq + 1} of the key log does not follow the last")
            if not verifies(rotation.rotation_key, unsigned, rotation.signature):
                raise unverified(f"Event {rotation.seq} of the key log has a wrong signature")
            if content_id(decode(rotation.rotation_key)) != before.next_key_hash:
                raise unverified(f"Event {rotation.seq} of the key log is by an unannounced key")

    @property
    def current(self) -> int:
        return len(self.log.rotations)

    def public_key(self, number: int) -> str:
        return self.log.events[number].key

    def valid_at(self, number: int, moment: float) -> bool:
        if not 0 <= number <= self.current:
            return False
        later = self.log.rotations[number:]
        if any(rotation.emergency and moment > rotation.at for rotation in later):
            return False
        return not later or moment <= later[0].at + GRACE_SECONDS

    def open(self, jws: str, what: str) -> tuple[int, dict[str, Any]]:
        """Verify a JWS. Return the number of the key that signed it, and its payload."""
        try:
            kid = str(api_jws.get_unverified_header(jws).get("kid"))
            numbers = {f"did:anet:{self.aid}#{n}": n for n in range(self.current + 1)}
            if kid not in numbers:
                raise unverified(f"The {what} was signed by no key in the key log of {self.aid}")
            key = Ed25519PublicKey.from_public_bytes(decode(self.public_key(numbers[kid])))
            return numbers[kid], dict(json.loads(api_jws.decode(jws, key, ["EdDSA"])))
        except (PyJWTError, RecursionError, TypeError, ValueError):
            raise unverified(f"The {what} has been changed since it was signed") from None
