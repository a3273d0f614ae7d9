"""The order of sorted lists, which the hub and the control room must agree on."""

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
    """Blanks, then numbers, then words, in which `gpu-9` comes before `gpu-10`."""
    if not isinstance(value, str):
        return 1, value, ""
    if number := _NUMBER.fullmatch(value.partition(" ")[0]):
        return 1, int(number[0].replace(",", "")), value
    words = value[glyph.end() :] if (glyph := _GLYPH.match(value)) else value
    return 2 if words else 0, 0, _DIGITS.sub(lambda run: run[0].zfill(20), words.casefold())


def cost_rank(cost: float | None, tokens: int) -> float:
    """Dollars rank above any count of tokens."""
    return cost or -1 / (tokens + 1)
