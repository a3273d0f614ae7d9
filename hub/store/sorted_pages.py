"""Paginate in any sort order by scanning all rows, so that writes need no extra index.

Rows are ranked in a thread, one chunk at a time, and only one page is kept. Ranking in Python also
gives the same order on both engines. A cursor holds a value and a row number, so adding or removing
rows does not shift the pages.
"""

import asyncio
import heapq
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from hub.protocol.sorting import Rank, rank
from hub.store.engines.base import Queries, Row
from hub.store.sql import bad_cursor, cursor_number

CHUNK = 2_000
_CHARACTERS_RANKED = 200

Value = str | float


async def chunks(db: Queries, query: str, **values: object) -> AsyncIterator[list[Row]]:
    """Yield all rows in chunks. `query` selects the `:limit` newest with `seq` below `:before`."""
    values = {"before": 2**62, **values, "limit": CHUNK}
    while rows := await db.all(query, **values):
        yield rows
        if len(rows) < CHUNK:
            return
        values["before"] = rows[-1]["seq"]


@dataclass(frozen=True)
class SortPosition:
    """Where a page begins."""

    moment: float
    """When the first page was read. What is still running counts up to then, on every page."""
    after: tuple[Value, int] | None = None

    @classmethod
    def of(cls, cursor: str | None) -> "SortPosition":
        if cursor is None:
            return cls(time.time())
        try:
            seq, moment, kind, text = cursor.split(":", 3)
            return cls(float(moment), (float(text) if kind == "n" else text, cursor_number(seq)))
        except ValueError:
            raise bad_cursor() from None

    def cursor_after(self, value: Value, seq: int) -> str:
        return f"{seq}:{self.moment}:{'t' if isinstance(value, str) else 'n'}:{value}"


async def sorted_page(
    source: AsyncIterator[list[Row]],
    value_of: Callable[[Row], Value | None],
    reverse: bool,
    place: SortPosition,
    limit: int,
) -> tuple[list[Row], str | None]:
    """Return a page and the next cursor. Ties go newest first; rows with no value are omitted."""

    def key(value: Value, seq: int) -> tuple[Rank, int]:
        return rank(value), seq if reverse else -seq

    start = place.after and key(*place.after)
    best: list[tuple[tuple[Rank, int], Value, Row]] = []

    def take(rows: list[Row]) -> None:
        for row in rows:
            if (value := value_of(row)) is not None:
                value = value[:_CHARACTERS_RANKED] if isinstance(value, str) else value
                at = key(value, row["seq"])
                if not start or (at < start if reverse else at > start):
                    best.append((at, value, row))
        first = heapq.nlargest if reverse else heapq.nsmallest
        best[:] = first(limit + 1, best, key=lambda entry: entry[0])

    async for rows in source:
        await asyncio.to_thread(take, rows)
    page = [row for _, _, row in best[:limit]]
    more = len(best) > limit
    return page, place.cursor_after(best[limit - 1][1], page[-1]["seq"]) if more else None
