"""A limit on connections, shared fairly between the addresses that they come from."""

import asyncio
import ipaddress
import resource
from collections.abc import Callable

SIGN_IN_SECONDS = 10.0
LOBBY_SLOTS = 1_024

_CROWDED = "there are too many connections"


def share_of_open_files(share: float, at_most: int) -> int:
    """Return `at_most`, or less if that is more than `share` of the process's open-file limit."""
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if allowed == resource.RLIM_INFINITY:
        return at_most
    return max(1, min(at_most, int(allowed * share)))


def source_of(address: str) -> str:
    """Return the key that groups an address's connections. For IPv6 it is the /64 prefix."""
    if ":" not in address:
        return address
    parsed = ipaddress.IPv6Address(address.partition("%")[0])
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((parsed, 64), strict=False))


class Slots:
    """A limit of `size` connections. Above it, the source with the most connections loses one.

    It loses its oldest, so that idle connections cannot keep a new one out. With `keep_oldest` it
    loses its newest, so that new connections cannot end running work.
    """

    def __init__(self, size: int, seconds: float | None = None, keep_oldest: bool = False) -> None:
        self.seconds = seconds
        self._size = size
        self._keep_oldest = keep_oldest
        self._count = 0
        self._by_source: dict[str, dict[Slot, None]] = {}

    @classmethod
    def lobby(cls, size: int | None = None) -> "Slots":
        """Create slots for unauthenticated connections, using at most a tenth of open files."""
        return cls(share_of_open_files(0.1, size or LOBBY_SLOTS), SIGN_IN_SECONDS)

    def untimed(self) -> "Slots":
        """Return new slots of the same size, with no time limit."""
        return Slots(self._size)

    def __len__(self) -> int:
        return self._count

    def evict_one(self, newcomer: "Slot | None" = None) -> None:
        heaviest = max(self._by_source.values(), key=len)
        if not self._keep_oldest:
            next(iter(heaviest)).evict(_CROWDED)
        elif newcomer and len(self._by_source[newcomer.source]) == len(heaviest):
            newcomer.evict(_CROWDED)
        else:
            next(reversed(heaviest)).evict(_CROWDED)

    def _add(self, slot: "Slot") -> None:
        self._by_source.setdefault(slot.source, {})[slot] = None
        self._count += 1
        if self._count > self._size:
            self.evict_one(slot)

    def _remove(self, slot: "Slot") -> None:
        held = self._by_source[slot.source]
        del held[slot]
        self._count -= 1
        if not held:
            del self._by_source[slot.source]


class Slot:
    """One connection's place in one `Slots` at a time. `drop(reason)` closes the connection."""

    def __init__(self, address: str, drop: Callable[[str], None]) -> None:
        self.source = source_of(address)
        self.drop: Callable[[str], None] | None = drop
        self.held_in: Slots | None = None
        self._deadline: asyncio.TimerHandle | None = None

    def take(self, slots: Slots, timed: bool = True) -> None:
        """Move to the back of `slots`. If `timed`, its time limit starts afresh."""
        self.release()
        if self.drop is None:
            return
        self.held_in = slots
        if timed and slots.seconds is not None:
            why = f"it did not sign in within {slots.seconds:g} s"
            self._deadline = asyncio.get_running_loop().call_later(slots.seconds, self.evict, why)
        slots._add(self)

    def stop_clock(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def release(self) -> None:
        self.stop_clock()
        if self.held_in is not None:
            self.held_in._remove(self)
            self.held_in = None

    def close(self) -> None:
        """Release the slot permanently, which breaks its reference cycle with the connection."""
        self.release()
        self.drop = None

    def evict(self, why: str) -> None:
        drop = self.drop
        self.close()
        if drop:
            drop(why)
