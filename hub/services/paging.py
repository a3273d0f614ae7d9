"""Cursor paging over rows that the store returns newest first."""

from typing import Protocol, TypeVar


class _Numbered(Protocol):
    @property
    def seq(self) -> int: ...


R = TypeVar("R", bound=_Numbered)


def paged(rows: list[R], limit: int) -> tuple[list[R], str | None]:
    """Return the page, and the next cursor if the store returned an extra row."""
    return rows[:limit], str(rows[limit - 1].seq) if len(rows) > limit else None
