"""Sort keys that the hub and the control room share, so that their lists have the same order."""

import re
from typing import Annotated

from pydantic import StringConstraints

Rank = tuple[int, float, str]
Cursor = Annotated[str, StringConstraints(min_length=1, max_length=300)]
"""That of a sorted list holds the last row's value."""

_NUMBER = re.compile(r"[+-]?\d[\d,]{0,30}")
_DIGITS = re.compile(r"\d+")
_GLYPH = re.compile(r"\W+")


def rank(value: str | float) -> Rank:
    """Return a sort key: blanks, then numbers, then text (`gpu-9` before `gpu-10`)."""
    if not isinstance(value, str):
        return 1, value, ""
    if number := _NUMBER.fullmatch(value.partition(" ")[0]):
        return 1, int(number[0].replace(",", "")), value
    words = value[glyph.end() :] if (glyph := _GLYPH.match(value)) else value
    return 2 if words else 0, 0, _DIGITS.sub(lambda run: run[0].zfill(20), words.casefold())


def cost_rank(cost: float | None, tokens: int) -> float:
    """Return a sort key in which any dollar cost ranks above any token count."""
    return cost or -1 / (tokens + 1)
