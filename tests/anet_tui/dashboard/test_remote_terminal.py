"""`anet tui --hub` and `--readonly` in a real terminal."""

import pytest

from anet_tui.settings import HomeConfig
from anet_tui.tui.remote import _destination
from tests.support.command import BIN
from tests.support.hub import refused
from tests.support.terminal import ENTER, ESCAPE, Terminal


@pytest.fixture
def elsewhere(anet, tmp_path):
    """Opens a control room for someone with no home, beside a hub with one node."""
    anet.up()
    anet("node", "create", "parrot", "--runtime", "echo")

    def tui(*options, **env):
        env = anet.env | {"ANET_HOME": str(tmp_path / "none")} | env
        return Terminal([BIN / "anet", "tui", *options], env, anet.cwd)

    yield tui
    assert not (tmp_path / "none").exists()


def test_signing_in_working_and_signing_out(elsewhere, anet):
    password = anet("hub", "admin", "reset-user", "admin", "--yes", env=anet.as_operator).strip()
    anet("login", "--username", "admin", input=password)
    before = anet.json("token", "ls")
    with elsewhere("--hub", anet.config["hub"]) as terminal:
        terminal.see("Sign in")
        terminal.type("admin", ENTER, password, ENTER)
        terminal.see("Who asks whom")
        terminal.type("5")
        terminal.see("Write to parrot")
        terminal.type("from afar", ENTER)
        terminal.see("◆ parrot")
        terminal.type(ESCAPE)
        terminal.see("q quit")
        terminal.type("q")
        assert terminal.exit_code() == 0
        assert password.encode() not in terminal.output
    assert [task["title"] for task in anet.json("task", "ls")] == ["from afar"]
    assert len(anet.json("token", "ls")) == len(before)


@pytest.mark.slow
def test_a_token_signs_in_and_outlives_the_visit(elsewhere, anet):
    with elsewhere("--hub", anet.config["hub"]) as terminal:
        terminal.see("Sign in")
        terminal.type(ENTER, "utok_wrong", ENTER)
        terminal.see("✗")
        terminal.type(anet.config["token"], ENTER)
        terminal.see("Who asks whom")
        terminal.type("q")
        assert terminal.exit_code() == 0
    assert anet.json("whoami")["username"] == "admin"


@pytest.mark.slow
def test_a_wall_screen_changes_nothing(elsewhere, anet):
    with elsewhere("--readonly", ANET_HUB=anet.config["hub"], **anet.as_operator) as terminal:
        terminal.see("Who asks whom")
        terminal.type("2")
        terminal.see("● idle")
        terminal.type("x")
        terminal.see("This control room is read-only.")
    assert anet.json("node", "ls")[0]["status"] == "idle"


def test_a_token_goes_only_to_the_hub_that_it_was_kept_for(home, monkeypatch):
    """Nothing here connects."""
    home.create()
    HomeConfig(hub="https://joined.example", token="utok_home").write(home)
    assert _destination("https://joined.example/", None, False, home).token == "utok_home"
    assert _destination("https://other.example", None, False, home).token == ""
    monkeypatch.setenv("ANET_TOKEN", "utok_shell")
    assert _destination("https://other.example", None, False, None).token == ""
    monkeypatch.setenv("ANET_HUB", "https://named.example")
    assert _destination("https://other.example", None, False, None).token == ""
    with refused("invalid_input", "--plain-http"):
        _destination("http://other.example", None, False, None)
