"""The real programs read what `wire` wrote. In place of `anet`, a script notes how it was run."""

import json
import subprocess

import pytest

from tests.support.claude import CLAUDE, claude_env
from tests.support.codex import codex_settings
from tests.support.model import ScriptedModel
from tests.support.opencode import opencode_settings

pytestmark = pytest.mark.slow


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def started(program, tmp_path):
    record = tmp_path / "started"
    program.write_text(f'#!/bin/sh\necho "$* $ANET_DATA_DIR" > "{record}"\n')
    return record


def output(settings, project, *arguments):
    return subprocess.check_output(
        [*settings["command"], *arguments],
        env={"PATH": "/usr/bin:/bin", **settings["env"]},
        cwd=project,
        stdin=subprocess.DEVNULL,
        text=True,
    )


def test_claude_starts_it(agents, model, tmp_path, project, started, monkeypatch):
    claude = {"command": [CLAUDE], "env": claude_env(model, tmp_path)}
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", claude["env"]["CLAUDE_CONFIG_DIR"])
    agents("wire", "claude")
    output(claude, project, "-p", "hello")
    assert started.read_text() == f"mcp {tmp_path / '.anet'}\n"


def test_codex_lists_it(agents, model, tmp_path, project, program):
    codex = codex_settings(model, tmp_path)
    agents("wire", "codex")
    [server] = json.loads(output(codex, project, "mcp", "list", "--json"))
    launch = server["transport"]
    assert (server["name"], server["tool_timeout_sec"]) == ("anet", 900)
    assert (launch["command"], launch["args"]) == (str(program), ["mcp"])
    assert launch["env"] == {"ANET_DATA_DIR": str(tmp_path / ".anet")}


def test_opencode_starts_it_beside_a_commented_file(agents, model, tmp_path, project, started):
    opencode = opencode_settings(model, tmp_path)
    (tmp_path / ".config/opencode/opencode.jsonc").write_text('// Mine\n{"mcp": {}}')
    agents("wire", "opencode")
    assert "anet" in output(opencode, project, "mcp", "list")
    assert started.read_text() == f"mcp {tmp_path / '.anet'}\n"
