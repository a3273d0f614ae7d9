"""The control room lends its terminal to the real `claude`."""

import pytest

from anet_tui.tui.state.saved import Memory
from tests.anet_tui.cli import test_takeover as takeover
from tests.support.command import BIN
from tests.support.terminal import ESCAPE, Terminal

model, claude = takeover.model, takeover.claude


@pytest.mark.slow
def test_attaching_and_coming_back(anet, model, claude):
    anet.up()
    anet(*takeover.creation(claude))
    anet("node", "create", "parrot", "--runtime", "echo")
    anet("send", "agent", "The word is plum.", "--wait")
    model.on("French", "Bien entendu.")
    Memory(anet.home).keep(bookmarks={"Room": {"pane": "nodes"}})
    with Terminal([BIN / "anet", "tui"], anet.env, anet.cwd, (120, 50)) as terminal:
        terminal.see("2/2 online", "parrot")
        terminal.type("jA")
        terminal.see("Not attached to parrot")
        terminal.type(ESCAPE)
        terminal.see("parrot", without=["Not attached"])
        terminal.type("kA")
        terminal.see("You said: The word is plum.")
        anet("send", "parrot", "Meanwhile.", "--wait")
        takeover.enter(terminal, "Do it in French.")
        terminal.see("Bien entendu.", without=["online"])
        takeover.enter(terminal, "/exit")
        terminal.see("agent is back at its queue", "2/2 online")
        terminal.type("3")
        terminal.see("Meanwhile.")
