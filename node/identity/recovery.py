"""Encrypt the recovery secret, and define the protect, rotate and recover requests."""

import secrets
import unicodedata
from typing import Annotated, Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from pydantic import AfterValidator, Field

from hub.protocol.base import Model, Name, check_text
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import KeyLog
from hub.protocol.identity.signing import decode, encode
from node.identity.key import Recovery, Sealed

SHORTEST_PASSPHRASE = 12


def _check_length(passphrase: str) -> str:
    if len(passphrase) < SHORTEST_PASSPHRASE:
        raise AnetError(
            Reason.WEAK_PASSWORD,
            f"A passphrase has at least {SHORTEST_PASSPHRASE} characters; try several words.",
        )
    return passphrase


Passphrase = Annotated[str, AfterValidator(lambda text: check_text(text, "The passphrase"))]
NewPassphrase = Annotated[Passphrase, AfterValidator(_check_length)]


class RecoveryFile(Model):
    """The file that restores an identity, given its passphrase."""

    type: Literal["anet.recovery/1"] = "anet.recovery/1"
    alias: Name
    network_id: Name | None
    key_log: KeyLog
    sealed: Sealed


class Protect(Model):
    passphrase: NewPassphrase = Field(repr=False)


class Rotate(Model):
    passphrase: Passphrase = Field(repr=False)
    emergency: bool = False
    new_passphrase: NewPassphrase | None = Field(None, repr=False)
    """With one, the recovery secret is replaced too."""


class Recover(Model):
    file: RecoveryFile
    passphrase: Passphrase = Field(repr=False)
    alias: Name | None = None
    """For when the hub no longer has the node, and its name is taken."""


def unprotected(alias: str) -> AnetError:
    return AnetError(
        Reason.WRONG_STATE, f"{alias} has no passphrase yet; run `anet identity protect` first."
    )


def protected_already(alias: str) -> AnetError:
    return AnetError(
        Reason.WRONG_STATE,
        f"{alias} has a passphrase; `anet identity rotate --new-recovery` changes it.",
    )


def seal(recovery: Recovery, passphrase: str, aid: str) -> Sealed:
    salt, nonce = secrets.token_bytes(16), secrets.token_bytes(12)
    ciphertext = _cipher(passphrase, salt).encrypt(nonce, decode(recovery.secret), aid.encode())
    return Sealed(salt=encode(salt), nonce=encode(nonce), ciphertext=encode(ciphertext))


def unseal(sealed: Sealed, passphrase: str, aid: str) -> Recovery:
    cipher = _cipher(passphrase, decode(sealed.salt))
    try:
        secret = cipher.decrypt(decode(sealed.nonce), decode(sealed.ciphertext), aid.encode())
    except InvalidTag:
        raise AnetError(
            Reason.BAD_LOGIN, "The passphrase is wrong, or the file is damaged; try again."
        ) from None
    return Recovery(secret=encode(secret))


def _cipher(passphrase: str, salt: bytes) -> ChaCha20Poly1305:
    from argon2.low_level import Type, hash_secret_raw

    # Keyboards differ in how they compose an accent.
    typed = unicodedata.normalize("NFC", passphrase).encode()
    key = hash_secret_raw(
        typed, salt, time_cost=3, memory_cost=64 * 1024, parallelism=4, hash_len=32, type=Type.ID
    )
    return ChaCha20Poly1305(key)
