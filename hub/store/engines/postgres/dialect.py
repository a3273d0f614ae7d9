"""Translate the store's SQL to PostgreSQL's dialect."""

import functools
import re
from collections.abc import Mapping

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # Hints for SQLite's planner.
        (r"INDEXED BY \w+", ""),
        (r"CROSS JOIN (\w+ \w+ ON)", r"JOIN \1"),
        (r" LIKE ", " ILIKE "),
        (r"FROM json_each\((:\w+)\) ", r"FROM json_each_text(\1::text::json) "),
        (
            r"IN \(SELECT value FROM json_each\((:\w+)\)\)",
            # The subquery hides the list's length, for each of which it would be planned anew.
            r"= ANY ((SELECT translate(\1, '[]', '{}')::bigint[])::bigint[])",
        ),
    )
]
_PARAMETER = re.compile(r"'[^']*'|(?P<comparison>IS )?(?<!:):(?P<name>\w+)")
_TYPES = {bool: "boolean", int: "bigint", float: "float8", bytes: "bytea", str: "text"}

# PostgreSQL's text cannot hold NUL. The escape is a noncharacter, which Unicode keeps for such use.
_ESCAPE = "\ufdd0"


def escaped(text: str) -> str:
    return text.replace(_ESCAPE, _ESCAPE + "1").replace("\0", _ESCAPE + "0")


def unescaped(text: str) -> str:
    if _ESCAPE not in text:
        return text
    return text.replace(_ESCAPE + "0", "\0").replace(_ESCAPE + "1", _ESCAPE)


def translated(sql: str, parameters: Mapping[str, object]) -> tuple[str, *tuple[object, ...]]:
    """Return the PostgreSQL statement, followed by its arguments."""
    statement, names = _translate(sql, tuple(parameters), tuple(map(type, parameters.values())))
    return statement, *(parameters[name] for name in names)


@functools.lru_cache(1024)
def _translate(sql: str, given: tuple[str, ...], types: tuple[type, ...]) -> tuple[str, list[str]]:
    """Rewrite a statement. As in SQLite, a parameter's type comes from its value."""
    type_of, names = dict(zip(given, types, strict=True)), []

    def placeholder(found: re.Match[str]) -> str:
        if (name := found["name"]) is None:
            return found[0]
        if type_of[name] is type(None):
            return "IS NULL" if found["comparison"] else "NULL"
        if name not in names:
            names.append(name)
        cast = next(cast for kind, cast in _TYPES.items() if issubclass(type_of[name], kind))
        return f"{'= ' if found['comparison'] else ''}${names.index(name) + 1}::{cast}"

    for pattern, replacement in _REWRITES:
        sql = pattern.sub(replacement, sql)
    return _PARAMETER.sub(placeholder, sql), names
