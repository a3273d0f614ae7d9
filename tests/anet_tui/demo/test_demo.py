"""`anet demo` in a real terminal, by keyboard alone."""

import contextlib
from xml.etree import ElementTree

import psutil
import pytest

from tests.support.command import BIN
from tests.support.terminal import CTRL_C, DOWN, ENTER, TAB, Terminal
from tests.support.waiting import until

CTRL_U = "\x15"


@pytest.fixture
def scratch(anet, tmp_path):
    """The demo's TMPDIR, by which its processes can be told too."""
    folder = tmp_path / "t"
    folder.mkdir()
    anet.env |= {"TMPDIR": str(folder)}
    return folder


@pytest.fixture
def demo(anet, scratch):
    # The demo must not take these for its own.
    env = anet.env | {"ANET_TOKEN": "utok_mine", "ANET_NETWORK_ID": "mine"}
    with Terminal([BIN / "anet", "demo"], env, anet.cwd) as terminal:
        yield terminal
    until(lambda: not left_behind(scratch), patience=60)
    assert not anet.home.path.exists()


def left_behind(scratch):
    found = list(scratch.iterdir())
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("TMPDIR") == str(scratch):
                found.append(process)
    return found


def show(demo, pane, words):
    demo.type(pane, "/", CTRL_U, words, ENTER)
    demo.see(f"/{words}")


def answer(demo, kind, key_hint):
    show(demo, "6", kind)
    demo.see(f"▌? {kind}", key_hint, "that is all of it")  # Any sooner, a key is refused.
    demo.type("a")


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_a_walk_through_it(demo, scratch):
    until(lambda: "programs, not AI" in demo.text, patience=120)  # Four processes have to start.
    demo.see("Waiting for you (3)", "permission", "held task", "quote")

    answer(demo, "permission", "a allow")
    demo.see("2 WAITING")
    answer(demo, "held task", "a approve")
    demo.see("Approved guest's task for counter.py.")
    answer(demo, "quote", "a pay")
    demo.see("Pay from")
    demo.type(ENTER)
    demo.see("Pay this quote?", "✓ verified here")
    demo.type(DOWN, ENTER)
    demo.see("47 cr", without=["WAITING"])

    show(demo, "3", "pack")
    demo.see("▌✗ failed")
    demo.type("r")
    demo.see("▌✓ completed")

    for words, where in (
        ("tests pass", "tester.py"),
        ("sha256", "speller.py"),
        ("for me", "guest"),
    ):
        until(lambda words=words, where=where: found(demo, words, where))

    demo.type("1", TAB, "G", "kkkk")
    demo.see("│   └▸speller.py")
    show(demo, "1", "planner")
    demo.see("▌├▸planner.py")
    demo.type(ENTER)
    demo.see("reviewer.py", "└", without=["Who asks whom"])

    demo.type("5")
    demo.see("Write to counter.py")
    demo.type("Measure test_shop.py", ENTER)
    demo.see("test_shop.py: 8 lines")
    demo.type(TAB, "q")
    assert demo.exit_code() == 0
    assert not left_behind(scratch)


def found(demo, words, where):
    """Whether a search shows a completed task with that name beside it."""
    demo.type("F", words)
    demo.see(f" {words} ", " found ─")
    screen = demo.text
    demo.type(CTRL_C)
    demo.see(without=[" found ─"])
    return "▌✓ completed" in screen and where in screen


def test_ctrl_c_while_it_starts_leaves_nothing(demo, scratch):
    until(lambda: list(scratch.glob("*/you/daemon.log")))
    demo.type(CTRL_C)
    assert demo.exit_code() == 130
    assert not left_behind(scratch)
    assert b"Traceback" not in demo.output


@pytest.mark.slow
def test_a_closed_terminal_leaves_nothing(demo, scratch):
    until(lambda: "Waiting for you" in demo.text, patience=120)
    assert len(left_behind(scratch)) > 4
    demo.close()
    until(lambda: not left_behind(scratch), patience=60)


@pytest.mark.slow
def test_the_picture_is_of_real_traffic(anet, scratch, tmp_path):
    anet("demo", "--picture", "demo.svg")
    text = " ".join(ElementTree.parse(anet.cwd / "demo.svg").getroot().itertext())
    assert all(word in text for word in ("Throughput", "planner.py", "speller.py", "permission"))
    assert not left_behind(scratch)
    assert "needs a terminal" in anet.refusal("demo")
