"""However a terminal's reads divide a paste, it is one event."""

from itertools import combinations

import pytest
from textual import events

from anet_tui.tui.input.paste import PasteParser

START, END = "\x1b[200~", "\x1b[201~"


@pytest.fixture(autouse=True)
def every_read_is_late(monkeypatch):
    monkeypatch.setattr("textual.constants.ESCAPE_DELAY", 0)


def parsed(*reads):
    parser = PasteParser()
    found = [event for read in reads for event in (*parser.feed(read), *parser.tick())]
    return [[event.text] if isinstance(event, events.Paste) else event.key for event in found]


@pytest.mark.parametrize(
    ("pasted", "text"),
    [
        ("\x1b[31mred\x1b[0m a\rb\r\nc", "red a\nb\nc"),
        ("\x1b[A\x03\x1b", "\ufffd[A\ufffd\ufffd"),
        (f"{START}\x1b[201", "\ufffd[200~\ufffd[201"),
        ("", ""),
    ],
)
def test_a_paste_is_one_event_wherever_it_is_cut(pasted, text):
    sent = f"x{START}{pasted}{END}\x1b[B"
    for first, second in combinations(range(len("x\x1b["), len(sent) - 2), 2):
        assert parsed(sent[:first], sent[first:second], sent[second:]) == ["x", [text], "down"]


def test_escape_stays_a_key_and_a_late_marker_still_counts():
    assert parsed("\x1b", "a") == ["escape", "a"]
    assert parsed(f"\x1b{START}a{END}{START}b{END}\r") == ["escape", ["a"], ["b"], "enter"]
    assert parsed("\x1b", f"[200~a\r{END}", "b") == ["escape", ["a\n"], "b"]
