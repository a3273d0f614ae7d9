import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import chop_cells

from anet_tui.tui.widgets.blocks import Plain
from anet_tui.tui.widgets.long_text import Chopped, Joined

RUNS = st.tuples(st.sampled_from(["a", "ab ", "狗", "é", "e\u0301", "\n"]), st.integers(1, 300))


@given(st.lists(RUNS, max_size=6), st.integers(2, 9))
def test_chopping_in_pieces_gives_the_lines_of_chopping_at_once(runs, width):
    text = "".join(piece * times for piece, times in runs)
    lines = text.removesuffix("\n").split("\n")
    at_once = [part for line in lines for part in chop_cells(line, width) or [""]]
    assert list(Chopped(text, width)) == at_once


def test_blocks_are_numbered_through_and_an_empty_one_takes_no_line():
    lines = Joined([["a", "b"], [], Chopped("cde", 2)])
    assert [lines[number] for number in range(len(lines))] == list(lines) == ["a", "b", "cd", "e"]


@pytest.mark.slow
@pytest.mark.parametrize("piece", ["ab\n", "a狗"])
def test_a_long_text_is_laid_out_without_an_object_for_each_line_or_character(piece):
    text = piece * 60_000
    Plain(text[:110_000]).lines(80, "dark")  # Rich loads its tables.
    tracemalloc.start()
    try:
        lines = Plain(text).lines(80, "dark")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "".join(lines) == text.replace("\n", "") and peak < 1_500_000
