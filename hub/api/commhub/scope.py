"""Choose the networks that a call applies to. The token decides; a parameter can only narrow it."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from hub.protocol.errors import AnetError, Reason, ignoring
from hub.services.callers import Caller, Principal, TokenKind

T = TypeVar("T")

_ABSENT = (Reason.NODE_NOT_FOUND, Reason.TASK_NOT_FOUND, Reason.NOT_FOUND)


def readers(principal: Principal, network_id: str | None) -> list[Caller]:
    if principal.kind is TokenKind.NODE:
        return [principal.within()]
    return [principal.within(network_id)] if network_id else list(principal.callers.values())


def writer(principal: Principal, network_id: str | None) -> Caller:
    """Return the caller for a write. Never guess a network, as the wrong people could get it."""
    callers = readers(principal, network_id)
    if len(callers) != 1:
        raise AnetError(
            Reason.PERMISSION_DENIED,
            f"This token reaches {len(callers)} networks; name one with network_id.",
        )
    return callers[0]


async def gather(callers: list[Caller], read: Callable[[Caller], Awaitable[list[T]]]) -> list[T]:
    """Collect results from each network, skipping those that lack the named item."""
    found: list[T] = []
    for caller in callers:
        with ignoring(*_ABSENT):
            found += await read(caller)
    return found


async def locate(callers: list[Caller], find: Callable[[Caller], Awaitable[T]]) -> tuple[Caller, T]:
    """Return the first network's caller for which `find` succeeds, and its result."""
    if not callers:
        raise AnetError(Reason.NETWORK_DENIED, "You are in no network; create or join one.")
    for caller in callers[:-1]:
        with ignoring(*_ABSENT):
            return caller, await find(caller)
    return callers[-1], await find(callers[-1])
