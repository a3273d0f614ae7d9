"""Small pieces of SQL that several stores share, and cursor paging over their rows."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from hub.protocol.errors import AnetError, Reason


class Where:
    """Builds a WHERE clause and its parameters. Only the values may come from user input."""

    def __init__(self) -> None:
        self._conditions: list[str] = []
        self.values: dict[str, object] = {}

    def add(self, condition: str, **values: object) -> None:
        """Add a condition, unless one of its values is None, which means "any"."""
        if None not in values.values():
            self._conditions.append(f"({condition})")
            self.values |= values

    def before(self, column: str, cursor: str | None) -> None:
        if cursor is not None:
            self.add(f"{column} < :cursor", cursor=cursor_number(cursor))

    def __str__(self) -> str:
        return " AND ".join(self._conditions)


def cursor_number(cursor: str) -> int:
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise bad_cursor()
    return int(cursor)


def bad_cursor() -> AnetError:
    return AnetError(
        Reason.INVALID_INPUT, "That cursor is not one of ours; pass the last page's unchanged."
    )


def literals(constants: Iterable[str | int]) -> str:
    """Format trusted values as an SQL list for the planner. Each list caches a new statement."""
    return (
        ", ".join(f"'{c}'" if isinstance(c, str) else str(c) for c in sorted(constants)) or "NULL"
    )


def among(numbers: str) -> str:
    """Build `IN` over a JSON list parameter. Unlike with `literals`, the SQL is prepared once."""
    return f"IN (SELECT value FROM json_each(:{numbers}))"


def containing(text: str | None) -> str | None:
    """Build a `LIKE ... ESCAPE '!'` pattern that matches any text containing `text`."""
    if text is None:
        return None
    return "%" + text.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"


def seconds(moment: datetime | None) -> float | None:
    """Convert a time to its stored form, a Unix timestamp. A time without a zone is UTC."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


class _Numbered(Protocol):
    @property
    def seq(self) -> int: ...


R = TypeVar("R", bound=_Numbered)


def paged(rows: list[R], limit: int) -> tuple[list[R], str | None]:
    """Return the page, and the next cursor if the store returned an extra row."""
    return rows[:limit], str(rows[limit - 1].seq) if len(rows) > limit else None
