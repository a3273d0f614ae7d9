"""Rate limits per address and lockouts per account, shared between hubs, against guessing."""

import math
from collections import Counter, OrderedDict, deque

from hub.client.sockets.slots import source_of
from hub.protocol.errors import AnetError, Reason
from hub.services.events.cluster import Cluster, ClusterNotice
from hub.support.clock import AwakeClock

_MOST_KEYS = 100_000
_FREE_FAILURES = 5
_FIRST_LOCK_SECONDS, _LONGEST_LOCK_SECONDS = 30, 15 * 60


def _try_later(reason: Reason, cause: str, seconds: float) -> AnetError:
    return AnetError(
        reason,
        f"{cause}; try again in {math.ceil(seconds)} s.",
        retry_after_ms=math.ceil(seconds * 1000),
    )


def _client(address: str | None) -> str:
    try:
        return source_of(address or "")
    except ValueError:
        return address or ""


class Tried(ClusterNotice):
    what: str
    client: str


class Guessed(ClusterNotice):
    name: str
    rightly: bool


class RateLimit:
    def __init__(self, clock: AwakeClock, cluster: Cluster, per_minute: int, what: str) -> None:
        self._clock = clock
        self._per_minute = per_minute
        self._what = what
        self._recent: OrderedDict[str, deque[float]] = OrderedDict()
        self._refusals: Counter[str] = Counter()
        self._cluster = cluster
        cluster.on(Tried, self._count_from_elsewhere)

    def count(self, address: str | None) -> None:
        key, now = _client(address), self._clock.now()
        times = self._times_of(key)
        if len(times) == self._per_minute and now - times[0] < 60:
            self._refusals[key] += 1
            cause = f"This address is past the limit of {self._per_minute} {self._what} a minute"
            raise _try_later(Reason.RATE_LIMITED, cause, times[0] + 60 - now)
        del self._refusals[key]
        times.append(now)
        self._cluster.tell(Tried(what=self._what, client=key))

    def refusals(self, address: str | None) -> int:
        """Return how many times in a row this address has been refused."""
        return self._refusals[_client(address)]

    def _count_from_elsewhere(self, tried: Tried) -> None:
        if tried.what == self._what:
            self._times_of(tried.client).append(self._clock.now())

    def _times_of(self, key: str) -> deque[float]:
        times = self._recent.setdefault(key, deque(maxlen=self._per_minute))
        self._recent.move_to_end(key)
        if len(self._recent) > _MOST_KEYS:
            del self._refusals[self._recent.popitem(last=False)[0]]
        return times


class Lockout:
    def __init__(self, clock: AwakeClock, cluster: Cluster) -> None:
        self._cluster = cluster
        cluster.on(Guessed, self._note)
        self._clock = clock
        self._failures: OrderedDict[str, tuple[int, float]] = OrderedDict()

    def begin_attempt(self, name: str) -> None:
        """Count an attempt as failed until `clear`, so that parallel guesses gain nothing."""
        now = self._clock.now()
        if now < (locked_until := self._failures.get(name, (0, 0.0))[1]):
            cause = "Too many wrong passwords have locked this account"
            raise _try_later(Reason.LOGIN_LOCKED, cause, locked_until - now)
        self._note_everywhere(Guessed(name=name, rightly=False))

    def clear(self, name: str) -> None:
        self._note_everywhere(Guessed(name=name, rightly=True))

    def _note_everywhere(self, guess: Guessed) -> None:
        self._note(guess)
        self._cluster.tell(guess)

    def _note(self, guess: Guessed) -> None:
        failures, locked_until = self._failures.pop(guess.name, (0, 0.0))
        if guess.rightly:
            return
        if (failures := failures + 1) >= _FREE_FAILURES:
            doublings = min(failures - _FREE_FAILURES, 10)
            seconds = min(_FIRST_LOCK_SECONDS * 2**doublings, _LONGEST_LOCK_SECONDS)
            locked_until = self._clock.now() + seconds
        self._failures[guess.name] = failures, locked_until
        if len(self._failures) > _MOST_KEYS:
            self._failures.popitem(last=False)
