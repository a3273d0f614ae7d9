"""Track whether a database accepts writes, judging by the latest ones."""

import time

from hub.protocol.errors import AnetError, Reason

_FAILURE_SECONDS = 60
"""Whatever could not write tries again sooner, so an older failure is over."""


class WriteHealth:
    def __init__(self) -> None:
        self.damage: str | None = None
        self._failure: tuple[str, float] | None = None

    @property
    def problem(self) -> AnetError | None:
        if self.damage:
            return self.damage_refusal()
        if self._failure and time.monotonic() - self._failure[1] < _FAILURE_SECONDS:
            return AnetError(Reason.STORAGE_FAILED, self._failure[0])
        return None

    def damage_refusal(self) -> AnetError:
        return AnetError(Reason.STORAGE_FAILED, self.damage or "", case="damaged_database")

    def failed(self, error: AnetError) -> None:
        self._failure = error.message, time.monotonic()

    def worked(self) -> None:
        self._failure = None
