"""Reading a list that the hub gives a page at a time."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Sized
from typing import Protocol, TypeVar

from hub.protocol.base import M


class Paged(Protocol):
    @property
    def next_cursor(self) -> str | None: ...


P = TypeVar("P", bound=Paged)


async def pages(
    fetch: Callable[[M], Awaitable[P]],
    query: M,
    limit: int = sys.maxsize,
    rows: Callable[[P], Sized] = lambda _: (),
) -> AsyncGenerator[P, None]:
    """Yield the pages of `query`, up to the last one or until their `rows` add up to `limit`."""
    page_size, cursor = dict(query)["limit"], None
    while limit > 0:
        wanted = query.model_copy(update={"limit": min(page_size, limit), "cursor": cursor})
        yield (page := await fetch(wanted))
        if not (cursor := page.next_cursor):
            return
        limit -= len(rows(page))
