"""The lines of a large document, without an object for each."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Generic, Protocol, TypeVar

from rich.cells import cell_len, chop_cells

Item = TypeVar("Item", covariant=True)

_LINES_AT_ONCE = 50
"""Rich takes over 100 bytes for each character of a line that it measures."""


class Lines(Protocol[Item]):
    def __len__(self) -> int: ...

    def __getitem__(self, number: int, /) -> Item: ...

    def __iter__(self) -> Iterator[Item]: ...


def _chop(line: str, width: int) -> Sequence[str]:
    return [line] if cell_len(line) <= width else chop_cells(line, width)


class Chopped:
    """A text's lines, wrapped at the edge. It keeps the text, and where each line starts."""

    def __init__(self, text: str, width: int) -> None:
        self._text = text
        self._starts = starts = array("I", [0])
        while starts[-1] < len(text) or len(starts) == 1:
            start, limit = starts[-1], min(starts[-1] + width * _LINES_AT_ONCE, len(text))
            end = text.find("\n", start, limit) + 1 or limit
            *full, _ = _chop(text[start:end].removesuffix("\n"), width)
            starts.extend(start + length for length in accumulate(map(len, full)))
            if not full or end == len(text) or text[end - 1] == "\n":  # Else the last goes on.
                starts.append(end)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> str:
        return self._text[self._starts[number] : self._starts[number + 1]].removesuffix("\n")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


class Joined(Generic[Item]):
    """The lines of several blocks, as one sequence."""

    def __init__(self, parts: Sequence[Lines[Item]] = ()) -> None:
        self.parts = parts
        self.starts = [0, *accumulate(map(len, parts))]

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, number: int) -> Item:
        part = bisect_right(self.starts, number) - 1
        return self.parts[part][number - self.starts[part]]

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(self.parts)
