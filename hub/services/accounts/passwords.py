"""Password strength checks and Argon2id hashing. Both are slow, so both run in threads."""

import asyncio
import secrets

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from hub.protocol.errors import AnetError, Reason

_SHORTEST = 8
# The lock-out allows some 500 guesses a day, so these would take over half a year.
_FEWEST_GUESSES = 100_000
_LONGEST_RATED = 72


def random_password() -> str:
    return secrets.token_urlsafe(18)


class Passwords:
    def __init__(self, hasher: PasswordHasher) -> None:
        self._hasher = hasher
        self._turns = asyncio.Semaphore(2)  # A hash takes 64 MiB.

    async def require_strong(self, password: str, username: str) -> None:
        if len(password) < _SHORTEST:
            problem = f"must have at least {_SHORTEST} characters"
        elif await asyncio.to_thread(_guesses, password, username) < _FEWEST_GUESSES:
            problem = "is too common or too easy to guess"
        else:
            return
        raise AnetError(
            Reason.WEAK_PASSWORD, f"The password {problem}; a few unrelated words make a good one."
        )

    async def hash(self, password: str) -> str:
        async with self._turns:
            return await asyncio.to_thread(self._hasher.hash, password)

    async def matches(self, password_hash: str | None, password: str) -> bool:
        """Check a password. This takes the same time for an unknown user as for a known one."""
        if password_hash is None:
            await self.hash(password)
            return False
        try:
            async with self._turns:
                return await asyncio.to_thread(self._hasher.verify, password_hash, password)
        except VerificationError:
            return False


def _guesses(password: str, username: str) -> int:
    from zxcvbn import zxcvbn

    return int(zxcvbn(password[:_LONGEST_RATED], [username, "anet"])["guesses"])
