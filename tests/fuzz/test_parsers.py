"""Each parser of ours gives a right answer or its own kind of refusal, and never anything else."""

import contextlib
import json
import shlex
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import get_args

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from anet_tui.agent_setup import formats, jsonc
from anet_tui.agent_setup.dotfile import Flaw
from anet_tui.formatting.safe_text import safe, safe_json
from anet_tui.formatting.schedules import interval_in, timing_text
from anet_tui.tui.input.paste import PasteParser
from channels.telegram.markup import LONGEST, MOST_ENTITIES, split, units
from hub.api.middleware import _check_nesting
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.address import AgentAddress, RelayAddress
from hub.protocol.errors import AnetError
from hub.protocol.limits import JSON_DEPTH
from hub.protocol.payments.skills import SkillCall
from hub.protocol.schedules import Timing
from hub.services.approvals.permission_rules import _words, covered
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres.dialect import escaped, unescaped
from hub.store.search.terms import fold, terms_for, terms_of
from node.home_files import read_variables
from node.project.aginx import read_agent
from node.runtimes.command.options import CliOptions, Dialect
from node.runtimes.command.output_formats import ParsedOutput
from tests.fuzz.mutations import mutants

KEY = "an" + "b2" * 13


def accepted(parse, samples, refusal=AnetError, count=1500):
    """Each mutant that is not refused, with what it was parsed into."""
    found = []
    for text in mutants(samples, count):
        try:
            found.append((text, parse(text)))
        except refusal:
            assert text not in samples
        except Exception as error:
            error.add_note(f"with {text!r}")
            raise
    assert len(found) > 2 * len(samples)
    return found


def test_an_agents_address_means_the_same_once_it_is_printed():
    samples = [
        "agent://example.com:8686/reviewer",
        f"agent://[::1]:86/a#{KEY}",
        f"agent://{KEY}.relay.example.com/coder",
        "agent+tcp://Abc1.relay.localhost:9/x",
    ]
    for text, address in accepted(AgentAddress.parse, samples):
        assert AgentAddress.parse(str(address)) == address, text
    relays = ["relay.example.com:8443", "tcp://relay.localhost", "127.0.0.1:8600"]
    for text, relay in accepted(RelayAddress.parse, relays):
        assert RelayAddress.parse(str(relay)) == relay, text


def test_a_databases_address_never_shows_its_password():
    samples = ["postgresql://anet:Q0Q0Q0Q0@db.example:5432/hub?sslmode=require"]
    for text, url in accepted(DatabaseUrl.parse, samples):
        if text.startswith("postgresql://anet:Q") and "Q" not in text.rpartition("@")[2]:
            assert "Q" not in str(url) and url.has_password, text


def test_a_frame_that_is_read_can_be_written():
    samples = ['{"jsonrpc":"2.0","id":1,"method":"prompt","params":{"message":"é\\n","n":[1.5]}}']
    for text, frame in accepted(lambda t: frames.decode(t.encode()), samples, frames.RpcError):
        again = frames.decode(frames.encode(frame))
        assert again == frame or "inf" in repr(frame), text  # 1e999 goes on as null.


@given(st.lists(st.text("ab \n\r", max_size=6).map(str.encode)))
def test_lines_do_not_depend_on_how_they_arrive(pieces):
    lines, taken = frames.LineReader(1000), []
    for piece in pieces:
        lines.feed(piece)
        taken += iter(lines.take, None)
    assert taken == [line for line in b"".join(pieces).split(b"\n")[:-1] if line.strip()]


_SETTINGS = {
    formats.JsonWithComments: [
        '{\n  // mine\n  "a": [1, "//x",], /* c */\n  "mcp": {"b": {"c": "\\""}, /* d */},\n}\n',
        '{"mcp": {"anet": /* old */ {"command": "x"}, // e\r\n "z": null}}',
    ],
    formats.Toml: ['# mine\nmodel = "m"\n[mcp.other]\nargs = ["a"]\n[mcp.anet]\ncommand = "x"\n'],
    formats.Yaml: ["# mine\nmodel: &m big\nmcp:\n  other: {args: [a, *m]}\n  anet:\n    n: 1\n"],
}


@pytest.mark.parametrize("kind", _SETTINGS, ids=lambda kind: kind.__name__)
@pytest.mark.parametrize("entry", [{"command": ["anet", "mcp"]}, None], ids=["set", "remove"])
def test_an_edit_of_settings_changes_our_entry_alone(kind, entry):
    form = kind()

    def others(text):
        settings = form.load(text)
        servers = {k: v for k, v in (settings.pop("mcp", None) or {}).items() if k != "anet"}
        return settings, servers

    def edit(text):
        form.entry(text, "mcp")
        return form.store(text, "mcp", entry)

    for text, edited in accepted(edit, _SETTINGS[kind], Flaw, count=250):
        assert (form.entry(edited, "mcp"), others(edited)) == (entry, others(text)), text


def test_jsonc_without_its_comments_says_the_same():
    samples = _SETTINGS[formats.JsonWithComments]
    for text, value in accepted(json5.loads, samples, (ValueError, RecursionError), count=400):
        with contextlib.suppress(json.JSONDecodeError):  # JSON5 has more than comments.
            assert repr(json.loads(jsonc.plain(text))) == repr(value), text


def test_an_agents_file_is_read_or_refused(tmp_path):
    sample = (
        'id = "a"\nname = "A"\nagent_type = "process"\ntimeout = 9\nfolder = "~/w"\n'
        '[command]\npath = "./run"\nargs = ["exec", "--json"]\nenv = {K = "v"}\n'
        '[session]\nresume_args = ["-r", "${SESSION_ID}"]\nsession_id_path = "$.id"\n'
    )

    def read(text):
        (file := tmp_path / "aginx.toml").write_text(text)
        return read_agent(file)

    for text, node in accepted(read, [sample], count=800):
        assert all(word and "\0" not in word for word in node.settings["command"][:1]), text


def test_a_file_of_variables_is_read_or_refused(tmp_path):
    def read(text):
        (file := tmp_path / ".env").write_text(text)
        return read_variables(file)

    for text, variables in accepted(read, ["# c\nA=1\nexport B=\"x\\ny\"\nC='$A'\n"], count=500):
        assert not any("=" in name or "\0" in name + v for name, v in variables.items()), text


def test_a_rule_covers_one_command_and_one_folder_alone():
    def rule(kind, pattern):
        return [SimpleNamespace(kind=kind, pattern=pattern, wildcard=True)]

    for text in mutants(["git status -s 'a b' \"c\""]):
        if covered("command", [text], rule("command", "git status *")):
            assert shlex.split(text)[:2] == ["git", "status"], text
            assert not set(text) & set(";&|<>`$()\n\r"), text
    for text in mutants(["/work/src/a/b.py", "/work/src/.git/../x"]):
        if covered("edit", [text], rule("edit", "/work/src/*")):
            assert text.startswith("/work/src/") and not {"..", ".git"} & set(text.split("/"))


def test_a_plain_command_has_the_words_that_shlex_finds():
    for text in mutants(["git  commit -m 'a \"b' \"c 'd\"e'' \t#f ''"]):
        if not set(text) & set(";&|<>`$(){}\\!\0\r\n\x1b"):
            try:
                expected = shlex.split(text)
            except ValueError:
                expected = None
            assert _words(text) == expected, text


_PASTED = st.lists(st.sampled_from(["q", "\r", "\x1b", "[", "20", "0~", "\x1b[A", "\x03", "é"]))


@given(_PASTED.map("".join), st.integers(1, 9))
def test_a_paste_is_never_keys_however_it_is_cut(text, size):
    parser, data = PasteParser(), f"a\x1b[200~{text}\x1b[201~b"
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    first, paste, last = [message for piece in pieces for message in parser.feed(piece)]
    assert (first.key, last.key) == ("a", "b") and isinstance(paste, events.Paste)
    assert paste.text == safe(paste.text) and paste.text.count("q") == text.count("q")


def test_markdown_becomes_messages_that_telegram_takes():
    samples = [
        "# T\n\n**a _b_ `c`** [d](https://e.example/f) ~~g~~\n\n> - 1\n>   2. x\n\n```py\nz\n```",
        "| a | b |\n|---|---|\n| ![i](x) | <https://a.example> |\n\n99. one\n    * two\n---",
    ]
    for text, parts in accepted(lambda text: split(text, True), samples, (), count=600):
        for part in parts:
            assert part.text.strip() and units(part.plain) <= LONGEST, text
            assert len(part.spans) <= MOST_ENTITIES, text
            assert all(0 <= span.start < span.end <= len(part.text) for span in part.spans), text


def test_each_word_of_a_text_finds_it():
    for text in mutants(["parseHTTPResponse2 Straße 東京都の天気 naïve_café ภาษาไทย ＡＢ"]):
        indexed = terms_of([text]).split()
        for term in (term for word in fold(text).split() for term in terms_for(word)):
            found = (t.startswith(term.text) if term.is_start else t == term.text for t in indexed)
            assert any(found), (text, term)
            assert term.text.isalnum() or not term.text.isascii(), text


@given(st.integers(JSON_DEPTH - 3, JSON_DEPTH + 2), st.text('[]{}"\\ a'), st.randoms())
def test_nesting_is_counted_outside_strings_alone(depth, noise, chance):
    value = noise
    for _ in range(depth):
        value = chance.choice(([noise, value], {noise: value}))
    with pytest.raises(AnetError) if depth > JSON_DEPTH else contextlib.nullcontext():
        _check_nesting(json.dumps(value).encode())


@pytest.mark.parametrize("dialect", get_args(Dialect))
def test_any_line_of_a_program_is_read(dialect):
    usage = '"usage":{"input_tokens":1,"output_tokens":2}'
    samples = [
        '{"type":"assistant","message":{"content":[{"type":"text","text":"hi"}]}}',
        f'{{"type":"result","result":"r","session_id":"s","total_cost_usd":0.5,{usage}}}',
        '{"type":"item.completed","item":{"type":"agent_message","text":"hi"}}',
        f'{{"type":"turn.completed","thread_id":"t",{usage}}}',
    ]
    reading = ParsedOutput(CliOptions(output=dialect, session_id_path="$.thread_id"))
    for line in mutants(samples):
        text = reading.text_of(f"{line}\n")
        assert dialect != "raw" or text == f"{line}\n"
        assert not (reading.session_id or "").startswith("-")
        reading.usage.model_dump_json()


def test_a_timing_is_refused_or_has_its_next_turn_later():
    now = datetime(2027, 3, 27, 12, tzinfo=UTC)

    def next_turn(text):
        cron, _, zone = text.partition("|")
        return Timing(cron=cron[:200] or "x", zone=zone[:200] or "x").next_after(now, now)

    samples = ["*/5 2-4 1,L * mon-fri|Europe/Berlin", "@daily|UTC", "0 0 * jan 1#2|Asia/Tokyo"]
    assert all(turn is None or turn > now for _, turn in accepted(next_turn, samples))
    for text, seconds in accepted(interval_in, ["1h30m", "2 w 5s"]):
        assert interval_in(timing_text(Timing(every=seconds)).removeprefix("every ")) == seconds, (
            text
        )


def test_a_skills_call_can_be_written_again():
    def rewritten(text):
        return SkillCall.parse(text).text

    for text, again in accepted(rewritten, ['{"skill":"sum","args":{"a":[1,2.5,"é",null]}}']):
        assert rewritten(again) == again, text


def test_escapes_lose_nothing():
    for text in mutants(["a\x1b[31m\r\n\ufdd00\ufdd01\0\u202e"]):
        assert unescaped(escaped(text)) == text and "\0" not in escaped(text)
        assert json.loads(safe_json(text)) == text and safe(safe(text)) == safe(text)
