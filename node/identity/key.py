"""A node's key, and the permanent identifier (AID) derived from it."""

import secrets
import time

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import Field

from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity import signing
from hub.protocol.identity.keys import MOST_ROTATIONS, Inception, KeyLog, Rotation
from hub.protocol.nodes.models import Registration

_THIRTY_TWO_BYTES = r"^[A-Za-z0-9_-]{43}$"


class Recovery(Model):
    """The secret from which the keys that sign rotations derive."""

    secret: str = Field(repr=False, pattern=_THIRTY_TWO_BYTES)

    @classmethod
    def generate(cls) -> "Recovery":
        return cls(secret=signing.encode(secrets.token_bytes(32)))

    def key(self, number: int) -> Ed25519PrivateKey:
        derivation = HKDF(hashes.SHA256(), 32, salt=None, info=f"anet key {number}".encode())
        return Ed25519PrivateKey.from_private_bytes(derivation.derive(signing.decode(self.secret)))

    def commitment(self, number: int) -> str:
        return signing.content_id(self.key(number).public_key().public_bytes_raw())


class Sealed(Model):
    """A `Recovery` encrypted with a passphrase."""

    salt: str = Field(pattern=r"^[A-Za-z0-9_-]{22}$")
    nonce: str = Field(pattern=r"^[A-Za-z0-9_-]{16}$")
    ciphertext: str = Field(repr=False, pattern=r"^[A-Za-z0-9_-]{64}$")


class Identity(Model):
    key_log: KeyLog
    private_key: str = Field(repr=False, pattern=_THIRTY_TWO_BYTES)
    sealed: Sealed | None = None
    """Kept here so that one write changes the log and the secret that it commits to."""

    @classmethod
    def generate(cls) -> tuple["Identity", Recovery]:
        """Create an identity. It commits to its next key, so the AID survives rotation."""
        recovery, key = Recovery.generate(), Ed25519PrivateKey.generate()
        inception = Inception(key=_public(key), next_key_hash=recovery.commitment(1))
        private_key = signing.encode(key.private_bytes_raw())
        return cls(key_log=KeyLog(inception=inception), private_key=private_key), recovery

    @property
    def aid(self) -> str:
        return signing.aid_of(self.key_log)

    def signer(self) -> signing.Signer:
        key = Ed25519PrivateKey.from_private_bytes(signing.decode(self.private_key))
        return signing.Signer(self.aid, len(self.key_log.rotations), key)

    def registration(self, alias: str, network_id: str) -> Registration:
        statement = signing.registration_statement(self.key_log, alias, network_id)
        proof = signing.sign(self.signer().key, statement)
        return Registration(alias=alias, key_log=self.key_log, proof=proof)


def rotated(
    log: KeyLog, recovery: Recovery, *, emergency: bool = False, successor: Recovery | None = None
) -> Identity:
    """Return the identity with a new key. `successor`, if given, replaces `recovery`."""
    number, last = len(log.events), log.events[-1]
    if recovery.commitment(number) != last.next_key_hash:
        raise AnetError(
            Reason.KEY_REPLACED,
            "This recovery secret has been replaced; use the file that the last "
            "`anet identity rotate --new-recovery` made.",
        )
    if number > MOST_ROTATIONS:
        raise AnetError(
            Reason.TOO_LARGE,
            f"An identity's key changes at most {MOST_ROTATIONS} times; make a new identity.",
        )
    key = Ed25519PrivateKey.generate()
    unsigned = Rotation(
        seq=number,
        previous=signing.event_id(last),
        key=_public(key),
        rotation_key=_public(recovery.key(number)),
        next_key_hash=(successor or recovery).commitment(number + 1),
        at=int(time.time()),
        emergency=emergency,
        signature="none",
    ).model_dump(exclude={"signature"})
    rotation = Rotation(**unsigned, signature=signing.sign(recovery.key(number), unsigned))
    return Identity(
        key_log=KeyLog(inception=log.inception, rotations=[*log.rotations, rotation]),
        private_key=signing.encode(key.private_bytes_raw()),
    )


def _public(key: Ed25519PrivateKey) -> str:
    return signing.encode(key.public_key().public_bytes_raw())
