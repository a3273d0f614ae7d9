"""Which tools are wired, and as whom."""

import json
import os

import pytest

from anet_tui.agent_setup.coding_agents import known_tools
from anet_tui.agent_setup.old_guide import old_guides
from hub.protocol.errors import AnetError
from node.config.folder import NodeFolder
from node.config.models import NodeConfig
from node.home import Home


def test_each_tool_gets_its_own_shape(agents, tmp_path, program):
    agents("wire", *known_tools())
    env = {"ANET_DATA_DIR": str(tmp_path / ".anet")}
    plain = {"command": str(program), "args": ["mcp"], "env": env}
    local = {"type": "local", "command": [str(program), "mcp"], "enabled": True}
    expected = {
        ".claude.json": {"mcpServers": {"anet": plain | {"type": "stdio"}}},
        ".codex/config.toml": {
            "mcp_servers": {"anet": plain | {"tool_timeout_sec": 900, "startup_timeout_sec": 30}}
        },
        ".cursor/mcp.json": {"mcpServers": {"anet": plain}},
        ".config/opencode/opencode.json": {"mcp": {"anet": local | {"environment": env}}},
        ".hermes/config.yaml": {
            "mcp_servers": {"anet": plain | {"timeout": 900, "connect_timeout": 30}}
        },
        ".workbuddy/mcp.json": {"mcpServers": {"anet": plain}},
        ".gemini/settings.json": {"mcpServers": {"anet": plain | {"timeout": 900_000}}},
    }
    assert expected == {
        str(tool.file.relative_to(tmp_path)): tool.format.load(tool.file.read_text())
        for tool in known_tools().values()
    }
    assert {report["state"] for report in agents("ls").values()} == {"wired"}

    agents("unwire", "--all")
    left = [path for path in tmp_path.rglob("*") if path.is_file() and "bak-" not in path.name]
    assert left == [program]


@pytest.mark.parametrize(
    ("name", "variable", "file"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
        ("hermes", "HERMES_HOME", "config.yaml"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
    ],
)
def test_a_tools_own_variable_moves_its_files(agents, tmp_path, monkeypatch, name, variable, file):
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    agents("wire", name)
    assert (tmp_path / "moved" / file).exists()
    assert not list(tmp_path.glob(".*"))


def test_all_means_those_installed(run, agents, tmp_path, program):
    with pytest.raises(AnetError, match="name one"):
        run("wire", "--all")
    (tmp_path / ".cursor").mkdir()
    program.with_name("codex").touch(0o755)
    assert list(agents("wire", "--all")) == ["codex", "cursor"]
    rows = {line.split()[0]: line.split()[1:3] for line in run("ls").stdout.splitlines()}
    assert (rows["codex"], rows["gemini"]) == (["yes", "wired"], ["no", "unwired"])
    assert run("wire", "cursor").stdout == "cursor: already wired\n"


@pytest.mark.parametrize("words", [[], ["--all", "codex"], ["codex", "vim"]])
def test_wrong_usage_changes_nothing(run, tmp_path, words):
    assert run("wire", *words).exit_code == 2
    assert not list(tmp_path.glob(".*"))


def test_the_identity_is_chosen_strictly(run, agents, tmp_path, monkeypatch):
    def wired_as():
        agents("wire", "cursor")
        entry = json.loads((tmp_path / ".cursor/mcp.json").read_text())["mcpServers"]["anet"]
        return entry["env"]["ANET_DATA_DIR"]

    home = Home.from_environment()
    home.create()
    NodeFolder.create(home, "coder", NodeConfig.model_construct(), {})
    assert wired_as() == str(home.path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANET_DATA_DIR", "other")
    assert wired_as() == str(tmp_path / "other")
    monkeypatch.setenv("ANET_DATA_DIR", str(home.nodes / "nobody"))
    with pytest.raises(AnetError, match="no identity called"):
        run("wire", "cursor")
    monkeypatch.setenv("ANET_ID", "coder")
    assert wired_as() == str(home.nodes / "coder")
    for unknown in ("nobody", "../nodes/coder"):
        monkeypatch.setenv("ANET_ID", unknown)
        with pytest.raises(AnetError, match="no identity called"):
            run("wire", "cursor")


BEGIN = "<!-- anet:begin (`anet agents wire` rewrites this part) -->\n"
BLOCK = f"{BEGIN}Call `wait_task`.\n<!-- anet:end -->\n"


def instructions(name, text):
    file = old_guides(os.environ)[name].path
    file.parent.mkdir(parents=True)
    file.write_bytes(text.encode())
    return file


@pytest.mark.parametrize(
    ("wired", "own"),
    [
        (f"Be brief.\n{BLOCK}", "Be brief."),
        (f"Be brief.\n\n{BLOCK}Be kind.\n", "Be brief.\nBe kind.\n"),
        (f"Be brief.\n\n{BLOCK}".replace("\n", "\r\n"), "Be brief.\r\n"),
    ],
)
@pytest.mark.parametrize(("name", "verb"), [("codex", "wire"), ("hermes", "unwire")])
def test_an_earlier_anets_guide_leaves_the_users_instructions(agents, name, verb, wired, own):
    file = instructions(name, wired)
    assert str(file) in agents(verb, name)[name]["changed"]
    assert file.read_bytes() == own.encode()


def test_a_skill_that_holds_only_that_guide_goes(agents):
    file = instructions("claude", f"{old_guides(os.environ)['claude'].header}\n{BLOCK}")
    agents("wire", "claude")
    assert not file.parent.exists()


@pytest.mark.parametrize(
    ("name", "text", "code"), [("claude", "My own skill.\n", 0), ("codex", f"{BEGIN}Mine.\n", 1)]
)
def test_instructions_that_are_not_plainly_ours_are_untouched(agents, name, text, code):
    file = instructions(name, text)
    agents("wire", name, exit_code=code)
    assert file.read_text() == text
