"""What wiring does to a settings file, in each format."""

import json
import re
import stat
import tomllib

import json5
import pytest
from ruamel.yaml import YAML

from anet_tui.agent_setup.coding_agents import known_tools
from anet_tui.agent_setup.dotfile import opened
from hub.protocol.errors import AnetError

CODEX = """\
# My settings
model   =   'big'  # for now

[mcp_servers.docs]
command = "docs"

# Trusted projects
[projects."/src"]
trust_level = "trusted"
"""
HERMES = """\
# My settings
model:   big  # for now
verbose: no
limit: null
mcp_servers:  # tools
    # Documentation
    docs:
        command: "docs"
        args:
        - --all

# Looks
display: {compact: yes}
"""
CURSOR = '{\n\t"mcpServers": {"docs": {"args": ["é", 1.50]}},\n\t"cut": "\\ud83d"\n}'
SAMPLES = [
    *(("cursor", text) for text in (CURSOR, "", "{}", '{"mcpServers": {}}', '{"a": 1}')),
    *(("codex", text) for text in (CODEX, "", "a = 1", "[mcp_servers]\n")),
    ("codex", 'mcp_servers = { docs = { command = "docs" } }\n'),
    ("codex", 'mcp_servers.docs.command = "docs"\n'),
    *(("hermes", text) for text in (HERMES, "", "# Nothing yet", "---\na: 1\n")),
    *(("hermes", f"mcp_servers:{empty}\n# Next\na: 1\n") for empty in ("", " {}", " null # none")),
    *(
        (name, "\ufeff" + text.replace("\n", "\r\n"))
        for name, text in [("cursor", CURSOR), ("codex", CODEX), ("hermes", HERMES)]
    ),
]
PARSERS = {".json": json.loads, ".toml": tomllib.loads, ".yaml": YAML(typ="safe").load}


def read(file):
    text = file.read_text("utf-8-sig")
    return (text and PARSERS[file.suffix](text)) or {}


@pytest.mark.parametrize(("name", "text"), SAMPLES)
def test_wiring_adds_one_entry_once_and_unwiring_restores_each_byte(agents, settings, name, text):
    file, section = settings(name, text), known_tools()[name].section
    before = read(file)

    first = agents("wire", name)[name]
    after = read(file)
    assert after[section].pop("anet")["args"] == ["mcp"]
    assert after == before | {section: before.get(section) or {}}
    assert [file.with_name(p).read_bytes() for p in backups(file)] == [text.encode()]
    if "\r\n" in text:
        assert file.read_bytes().count(b"\n") == file.read_bytes().count(b"\r\n")

    assert str(file) in first["changed"]
    assert agents("wire", name)[name]["changed"] == []
    assert len(backups(file)) == 1

    agents("unwire", name)
    assert file.read_bytes() == text.encode()
    assert agents("unwire", name)[name]["changed"] == []


def backups(file):
    return sorted(path.name for path in file.parent.glob(f"{file.name}.anet-bak-*"))


@pytest.mark.parametrize(
    ("name", "text", "later"),
    [
        ("codex", CODEX, "\n# Added later\n[tui]\ntheme = 'x'\n"),
        ("codex", "a = 1\n", "# A last word\n"),
        ("hermes", HERMES, "# Added later\ntheme: x\n"),
        ("hermes", "a: 1\n", "# Added later\ntheme: x\n"),
    ],
)
def test_every_line_of_the_users_survives(agents, settings, monkeypatch, name, text, later):
    def lines(text):
        return [line for line in text.splitlines() if line]

    file = settings(name, text)
    agents("wire", name)
    file.write_text(file.read_text() + later)
    monkeypatch.setenv("ANET_DATA_DIR", "/elsewhere")
    agents("wire", name)
    assert read(file)["mcp_servers"]["anet"]["env"] == {"ANET_DATA_DIR": "/elsewhere"}
    agents("unwire", name)
    assert lines(file.read_text()) == lines(text + later)


@pytest.mark.parametrize("original", [{"a": 1}, {"a": 1, "mcpServers": {}}])
def test_unwiring_keeps_what_the_tool_wrote_since(agents, settings, original):
    file = settings("claude", json.dumps(original))
    agents("wire", "claude")
    file.write_text(json.dumps(read(file) | {"numStartups": 7}))
    agents("unwire", "claude")
    assert read(file) == original | {"numStartups": 7}


def test_rewiring_keeps_what_the_user_put_in_the_entry(agents, settings, tmp_path, program):
    env = {"ANET_DATA_DIR": "/old", "LANG": "C"}
    entry = {"command": str(tmp_path / "gone/anet"), "args": ["mcp"], "env": env, "timeout": 5}
    file = settings("gemini", json.dumps({"mcpServers": {"anet": entry}}))
    assert agents("ls")["gemini"]["state"] == "stale"
    agents("wire", "gemini")
    env["ANET_DATA_DIR"] = str(tmp_path / ".anet")
    assert read(file)["mcpServers"]["anet"] == entry | {"command": str(program)}


def test_a_link_and_the_mode_stay_and_the_backup_is_private(agents, tmp_path):
    kept = tmp_path / "dotfiles" / "claude.json"
    kept.parent.mkdir()
    kept.write_text("{}")
    kept.chmod(0o640)
    link = tmp_path / ".claude.json"
    link.symlink_to("dotfiles/claude.json")
    agents("wire", "claude")
    assert link.is_symlink() and "anet" in read(kept)["mcpServers"]
    assert stat.S_IMODE(kept.stat().st_mode) == 0o640
    assert stat.S_IMODE((tmp_path / backups(link)[0]).stat().st_mode) == 0o600
    agents("unwire", "claude")
    assert link.is_symlink() and kept.read_text() == "{}"
    assert list(kept.parent.iterdir()) == [kept]


@pytest.mark.parametrize("verb", ["wire", "unwire"])
@pytest.mark.parametrize(
    "entry",
    [
        {"url": "http://localhost/mcp"},
        {"command": "anet", "args": ["mcp"], "env": {"ANET_DATA_DIR": "/d"}},
        {"command": "/bin/sh", "args": ["mcp"], "env": {"ANET_DATA_DIR": "/d"}},
        {},
        "text",
    ],
)
def test_a_foreign_entry_is_untouched(agents, settings, verb, entry):
    text = json.dumps({"mcpServers": {"anet": entry}})
    file = settings("claude", text)
    reports = agents(verb, "claude", "cursor", exit_code=1)
    assert (reports["claude"]["state"], reports["cursor"]["state"]) == ("conflict", f"{verb}d")
    assert (file.read_text(), backups(file), reports["claude"]["changed"]) == (text, [], [])


def test_opencode_has_more_than_one_file(agents, settings):
    other = settings("opencode", "{}").with_suffix(".jsonc")
    other.write_text('// Mine\n{"mcp": {"anet": {"type": "remote"}}}')
    report = agents("wire", "opencode", exit_code=1)["opencode"]
    assert (report["state"], report["file"]) == ("conflict", str(other))


COMMENTED = """\
// Mine {
{ // All of it
\t"url": "http://x/*y*/\\"//", /* a, b */
\t"mcpServers": { // Tools
\t\t// Documentation
\t\t"docs": {"args": [1.50, {}]} // Last
\t}
}
"""


@pytest.mark.parametrize("name", ["gemini", "opencode"])
@pytest.mark.parametrize(
    "text",
    [
        COMMENTED,
        COMMENTED.replace("\n", "\r\n"),
        "// Mine\n{}",
        '{"a": [1,], /* Mine */}',
        '{"mcp": {/* None */}, "mcpServers": null // Yet\n}',
    ],
)
def test_comments_stay_where_the_tool_allows_them(agents, settings, monkeypatch, name, text):
    def comments(text):
        return re.findall(r"// \w+|/\* .*? \*/", text)

    file, section = settings(name, text), known_tools()[name].section
    assert agents("ls")[name]["state"] == "unwired"
    agents("wire", name)
    assert agents("ls")[name]["state"] == "wired"
    assert comments(file.read_text()) == comments(text)
    assert agents("wire", name)[name]["changed"] == []
    agents("unwire", name)
    assert file.read_bytes() == text.encode()

    agents("wire", name)
    edited = file.read_text().replace('"ANET_DATA_DIR"', '// Inside\n"ANET_DATA_DIR"')
    file.write_text(edited)
    monkeypatch.setenv("ANET_DATA_DIR", "/elsewhere")
    assert agents("wire", name)[name]["data_dir"] == agents("ls")[name]["data_dir"] == "/elsewhere"
    agents("unwire", name)
    assert comments(file.read_text()) == comments(edited)
    before = json5.loads(text)
    emptied = {section: {}} if before.get(section, {}) is None else {}
    assert json5.loads(file.read_text()) == before | emptied


def test_an_entry_that_was_added_last_leaves_no_comma_behind(agents, settings, program):
    entry = json.dumps({"command": str(program), "args": ["mcp"], "env": {"ANET_DATA_DIR": "/d"}})
    file = settings("gemini", f'{{"mcpServers": {{\n"a": {{}}, // Mine\n"anet": {entry}\n}}}}')
    agents("unwire", "gemini")
    assert file.read_text() == '{"mcpServers": {\n"a": {} // Mine\n}}'


def test_comments_in_other_json_are_left_to_the_user(run, agents, settings):
    file = settings("cursor", "// Mine\n{}")
    assert agents("ls")["cursor"]["state"] == "manual"
    done = run("wire", "cursor")
    assert (done.exit_code, file.read_text(), backups(file)) == (1, "// Mine\n{}", [])
    assert "has comments" in done.stderr

    file.write_text("// Mine\n" + done.stdout.removeprefix("cursor: manual\n"))
    assert agents("wire", "cursor")["cursor"]["changed"] == []
    assert agents("unwire", "cursor", exit_code=1)["cursor"]["state"] == "manual"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("cursor", '{\n"key": "sk-secret" x}', "not valid JSON (line 2)"),
        ("codex", "a = 1\nkey = sk-secret", "not valid TOML (line 2)"),
        ("hermes", "a: 1\nkey: sk-secret: x", "not valid YAML (line 2)"),
        ("cursor", "[" * 100_000, "not valid JSON"),
        ("cursor", "[]", "should hold settings by name"),
        ("cursor", '{"mcpServers": []}', "should hold servers by name"),
        ("cursor", '{"a": 1, "a": 2}', "one key twice"),
        ("gemini", '{"a": 1, /**/ "a": 2}', "one key twice"),
        ("gemini", "{a: 1}", "other than comments"),
        ("cursor", "{}".encode("utf-16"), "not saved as UTF-8"),
        ("hermes", "mcp_servers: {docs: {command: docs}}\n", "cannot change without harm"),
        ("hermes", "mcp_servers: &all\n  a: {}\ncopy: *all\n", "cannot change without harm"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_edited_is_untouched(agents, settings, name, text, cause):
    file = settings(name, text)
    before = file.read_bytes()
    report = agents("wire", name, exit_code=1)[name]
    assert cause in report["message"] and str(file) in report["message"]
    assert "sk-secret" not in str(report)
    assert (file.read_bytes(), list(file.parent.iterdir())) == (before, [file])


def test_a_read_only_file_is_not_replaced(agents, settings):
    file = settings("cursor", "{}")
    file.chmod(0o444)
    assert "read-only" in agents("wire", "cursor", exit_code=1)["cursor"]["message"]
    assert (file.read_text(), backups(file)) == ("{}", [])


def test_a_change_made_meanwhile_is_not_overwritten(settings):
    path = settings("claude", "{}")
    with pytest.raises(AnetError, match="another program"), opened(path) as file:
        path.write_text('{"a": 1}')
        file.write("{ }")
    assert path.read_text() == '{"a": 1}'
