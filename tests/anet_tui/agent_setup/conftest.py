import json
import sys

import pytest
from typer.testing import CliRunner

from anet_tui.agent_setup.coding_agents import known_tools
from anet_tui.cli.registry import app


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch, clean_environment):
    """The `anet` that is running, on a machine with no coding agent."""
    for name in ("XDG_CONFIG_HOME", "HERMES_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    program = tmp_path / "my bin" / "anet"
    program.parent.mkdir()
    program.touch(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.setattr(sys, "argv", [str(program)])
    return program


@pytest.fixture
def run():
    return lambda *words: CliRunner().invoke(app, ["agents", *words], catch_exceptions=False)


@pytest.fixture
def agents(run):
    """The reports of a command, by tool."""

    def agents(*words, exit_code=0):
        done = run(*words, "--json")
        assert done.exit_code == exit_code, done.output
        return {report["tool"]: report for report in json.loads(done.stdout)}

    return agents


@pytest.fixture
def settings():
    """Gives a tool this settings file."""

    def settings(name, text):
        file = known_tools()[name].file
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return file

    return settings
