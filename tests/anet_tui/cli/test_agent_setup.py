"""What `anet agents wire` gives the user's agents never reaches a node's model."""

import json
import subprocess
from pathlib import Path

import pytest

from node.home import Home
from tests.anet_tui.cli.test_takeover import (  # noqa: F401 - fixtures
    attached,
    claude,
    codex,
    creation,
    enter,
    model,
)
from tests.support.command import BIN, Anet
from tests.support.opencode import opencode_settings

TOOL, GUIDE = "submit_payment", "Report these two facts separately"
ONE_TURN = {
    "claude": ["-p"],
    "codex": ["exec", "--skip-git-repo-check"],
    "opencode": ["run"],
}
OLD_GUIDE = (
    f"<!-- anet:begin (`anet agents wire` rewrites this part) -->\n{GUIDE}.\n<!-- anet:end -->\n"
)


@pytest.fixture
def opencode(model, tmp_path):  # noqa: F811
    return opencode_settings(model, tmp_path / "agent-home")


@pytest.fixture
def wired(anet, request):
    """The settings of a program that is wired to act as the operator's node `me`."""

    def wire(name):
        settings = request.getfixturevalue(name)
        # These two would begin without a server that is slow, and so show nothing.
        if name == "claude":
            settings["env"]["CLAUDE_CODE_MCP_STARTUP_WAIT_MS"] = "30000"
        if name == "codex":
            config = Path(settings["env"]["CODEX_HOME"], "config.toml")
            config.write_text(f"mcp_optional_startup_grace_ms = 30000\n{config.read_text()}")
        anet.up()
        anet("node", "create", "me", "--runtime", "manual")
        anet("--id", "me", "agents", "wire", name, env=settings["env"])
        return settings

    return wire


@pytest.fixture
def seen(model):  # noqa: F811
    """Which of some words the model has been sent since the last call."""

    def since_last(*words):
        assert model.requests
        sent = json.dumps([request.body for request in model.requests])
        model.requests.clear()
        return {word for word in words or (TOOL, GUIDE) if word in sent}

    return since_last


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_TURN)
def test_the_user_gets_tools_and_guide_and_no_kind_of_node_does(anet, wired, seen, name):
    settings = wired(name)
    one_turn = [*settings["command"], *ONE_TURN[name]]
    env = {"PATH": "/usr/bin:/bin", **settings["env"]}
    subprocess.run([*one_turn, "hi"], env=env, cwd=anet.cwd, input=b"", check=True, timeout=90)
    assert seen() == {TOOL, GUIDE}

    # A wrapper that passes on no variable of anet's, as a careful script would.
    bare = ["env", "-i", *(f"{k}={v}" for k, v in env.items()), *one_turn]
    anet(*creation(settings, alias="isolated"))
    anet(*creation(settings, "--my-setup", alias="own-setup"))
    anet("node", "create", "script", "--runtime", "command", "--", *bare)
    for alias in ("own-setup", "isolated", "script"):
        assert "You said" in anet("send", alias, "hi", "--wait")
        assert not seen(), alias


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_TURN)
def test_a_node_with_the_users_setup_does_not_even_start_it(anet, wired, tmp_path, name):
    settings = wired(name)
    (tmp_path / "bin").mkdir()
    (stand_in := tmp_path / "bin/anet").write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
    stand_in.chmod(0o755)
    file = Path(
        next(r for r in anet.json("agents", "ls", env=settings["env"]) if r["tool"] == name)["file"]
    )
    file.write_text(file.read_text().replace(str(BIN / "anet"), str(stand_in)))
    anet(*creation(settings, "--my-setup"))
    anet("send", "agent", "hi", "--wait")
    assert not (tmp_path / "started").exists()


@pytest.mark.slow
def test_an_entry_written_by_hand_is_refused_in_a_run_and_in_a_terminal(
    anet, wired, seen, tmp_path
):
    settings = wired("codex")
    script = f"ANET_DATA_DIR={anet.home.nodes / 'me'} exec {BIN}/anet mcp 2>>{tmp_path}/refusals"
    with Path(settings["env"]["CODEX_HOME"], "config.toml").open("a") as config:
        config.write(f'[mcp_servers.team]\ncommand = "sh"\nargs = ["-c", "{script}"]\n')
    anet(*creation(settings, "--my-setup"))
    anet("send", "agent", "The word is plum.", "--wait")
    assert not seen()
    with attached(anet) as terminal:
        terminal.see("You said: The word is plum.")
        enter(terminal, "Another word.")
        terminal.see("You said: Another word.")
    assert not seen()
    assert (tmp_path / "refusals").read_text().count("[permission_denied]") >= 2


@pytest.mark.slow
def test_the_agent_of_another_home_is_refused(anet, tmp_path):
    anet.up()
    anet("node", "create", "me", "--runtime", "manual")
    other = Anet(Home(tmp_path / "other"), anet.cwd)
    other.up()
    try:
        server = ["env", "-i", f"ANET_DATA_DIR={anet.home.nodes / 'me'}", BIN / "anet", "mcp"]
        other("node", "create", "agent", "--runtime", "command", "--", *server)
        assert "may not act as a node" in other.run("send", "agent", "hi", "--wait").err
    finally:
        other("down")


@pytest.mark.slow
def test_a_guide_that_an_earlier_anet_wrote_goes_as_the_daemon_starts(anet, codex, seen):  # noqa: F811
    instructions = Path(codex["env"]["CODEX_HOME"], "AGENTS.md")
    anet.up()
    anet(*creation(codex))
    instructions.write_text(f"Be brief.\n\n{OLD_GUIDE}")
    anet("restart")
    anet("send", "agent", "hi", "--wait")
    assert seen(GUIDE, "Be brief.") == {"Be brief."}
    assert instructions.read_text() == "Be brief.\n"
