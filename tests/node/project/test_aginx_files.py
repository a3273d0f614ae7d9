import json

import pytest
import tomlkit

from node.project.aginx import read_agent
from node.project.locations import importable_files
from node.project.plan import imported_from, plan_import
from tests.support.agents import answer, python
from tests.support.claude import CLI as REAL_CLAUDE
from tests.support.codex import CODEX as REAL_CODEX
from tests.support.hub import refused
from tests.support.model import Refuse, ScriptedModel

HEAD = 'id = "cli"\nname = "A CLI"\nagent_type = "process"\n'
RESUME = 'resume_args = ["--resume", "${SESSION_ID}"]\n'

# Each answers with its arguments, and names its session as its dialect does.
PRELUDE = "import json, sys; say = lambda **e: print(json.dumps(e)); args = ' '.join(sys.argv[1:]);"
CLAUDE = """
say(type='system', subtype='init', session_id='s-1'); print('a warning')
blocks = [{'type': 'text', 'text': 'Looking'}, {'type': 'tool_use'}]
say(type='assistant', message={'content': blocks})
say(type='user', message={'content': [{'type': 'text', 'text': 'a tool result'}]})
say(type='assistant', message={'content': [{'type': 'text', 'text': args}]})
say(type='result', is_error=input() == 'fail', result='no credit', total_cost_usd=0.25)
"""
CODEX = """
say(type='thread.started', thread_id='s-1')
say(type='item.completed', item={'type': 'reasoning', 'text': 'hmm'})
say(type='item.completed', item={'type': 'agent_message', 'text': args})
input() == 'fail' and say(type='turn.failed', error={'message': 'no credit'})
"""


@pytest.fixture
def write(project):
    def saved(text, place="aginx.toml"):
        (project / place).parent.mkdir(parents=True, exist_ok=True)
        (project / place).write_text(text)
        return (project / place).resolve()

    return saved


@pytest.fixture
def imported(client, write):
    async def run(source, *args, top="", rest=""):
        path, *words = [*python(source), *args]
        command = f"[command]\npath = {json.dumps(path)}\nargs = {json.dumps(words)}\n"
        file = write(HEAD + top + command + rest)
        plan = plan_import(client.home, file, imported_from(client.home), False)
        await client.daemon.import_node(plan.request)

    return run


def test_a_file_in_anets_terms(write):
    file = write(
        'id = "claude"\nname = "Claude"\nagent_type = "claude"\nprotocol = "acp"\nfolder = "src"\n'
        '[command]\nargs = ["--output-format", "stream-json", "--permission-mode", '
        '"bypassPermissions", "$HOME"]\nenv = {A = "$B", ANET_TOKEN = "x"}\n'
        f"[session.resume]\n{RESUME}[capabilities]\nchat = true\n"
    )
    node = read_agent(file)
    assert (node.settings["command"][0], node.settings["turn_timeout"]) == ("claude", 120)
    assert (node.settings["workdir"], node.settings["env.A"]) == (str(file.parent / "src"), "$B")
    assert node.settings["cli"]["output"] == "claude-stream-json"
    assert node.settings["cli"]["resume_args"] == ["--resume", "${SESSION_ID}"]
    assert node.skipping_flags == ["--permission-mode bypassPermissions"]
    assert node.left_out == ["protocol", "capabilities", "env.ANET_TOKEN"]
    assert ["'$HOME' is passed as plain text" in note for note in node.notes] == [True]


@pytest.mark.parametrize(
    ("program", "args", "flags"),
    [
        ("/opt/gemini", ["-y"], ["-y"]),
        ("npx", ["-y", "some-cli"], []),
        ("codex", ["-c", 'approval_policy="never"'], ['approval_policy="never"']),
        ("codex", ["-c", "sandbox_mode=danger-full-access"], ["sandbox_mode=danger-full-access"]),
    ],
)
def test_other_ways_to_skip_permissions(write, program, args, flags):
    file = write(HEAD + tomlkit.dumps({"command": {"path": program, "args": args}}))
    assert read_agent(file).skipping_flags == flags


def test_a_path_that_is_not_there(home, project):
    with refused("not_found", "does not exist"):
        importable_files(home, project / "nope.toml")


def test_an_agent_without_a_command_takes_that_of_its_type(write):
    base = write(f'{HEAD}output = "codex-exec-json"\n[command]\npath = "./run"\n', "a/aginx.toml")
    clone = write('id = "clone"\nname = "Clone"\nagent_type = "cli"\n', "b/aginx.toml")
    settings = read_agent(clone, [base, clone]).settings
    assert (settings["command"], settings["workdir"]) == ([f"{base.parent}/run"], str(clone.parent))
    assert settings["cli"]["output"] == "codex-exec-json"


def test_a_scan_goes_five_folders_deep(home, project, write):
    found = [write(HEAD, place) for place in ("aginx.toml", "1/2/3/4/5/aginx.toml")]
    write(HEAD, "1/2/3/4/5/6/aginx.toml")
    (project / "loop").symlink_to(project)
    assert importable_files(home, project) == found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD, "names no program"),
        ('id = "x"\nname = "x"', "agent_type"),
        (HEAD + "timeout = 1 s", "line 4"),
        (HEAD + "Timeout = 1", "spelled 'timeout'"),
        (HEAD + '[command]\nargs = "-p"', "command.args"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(write, text, cause):
    with refused("bad_config", cause):
        read_agent(write(text))


@pytest.mark.parametrize(
    ("source", "args", "before"),
    [
        (CLAUDE, ["--output-format=stream-json"], "a warning\nLooking\n\n"),
        (CODEX, ["exec", "--json"], ""),
    ],
    ids=["claude", "codex"],
)
async def test_a_dialect_gives_text_a_session_and_failures(client, imported, source, args, before):
    await imported(PRELUDE + source, *args, rest=f"[session]\n{RESUME}")
    first = await answer(client, "cli")
    assert first.state == "completed", first.detail
    assert (first.result, first.cost) == (before + " ".join(args), 0.25 if before else None)
    second = await answer(client, "cli", continues=first.id)
    assert second.result == f"{first.result} --resume s-1"
    assert (await answer(client, "cli")).result == first.result
    failed = await answer(client, "cli", "fail")
    assert (failed.reason, "no credit" in failed.detail) == ("backend_failed", True)


@pytest.mark.parametrize(("session", "resumed"), [("s-1", "--resume s-1"), ("--flag", "")])
async def test_raw_output_can_name_its_session_by_a_key(client, imported, session, resumed):
    old_spelling = f'[session.resume]\n{RESUME}session_id_path = "id"\n'
    await imported(f"{PRELUDE} say(id={session!r}, args=args)", rest=old_spelling)
    second = await answer(client, "cli", continues=(await answer(client, "cli")).id)
    assert json.loads(second.result) == {"id": session, "args": resumed}


async def test_stdin_the_environment_and_the_output_folder(client, imported, project):
    (project / "made/deep").mkdir(parents=True)
    (project / "made/old.txt").write_text("unchanged")
    source = (
        "import os, sys; open('made/deep/new.txt', 'w'); os.symlink('old.txt', 'made/link');"
        "print(repr(sys.stdin.read()), os.environ['A'], 'HOME' in os.environ)"
    )
    await imported(source, top='output_dir = "made"\n', rest='env_remove = ["HOME"]\nenv.A = "$B"')
    task = await answer(client, "cli", "hi")
    assert task.result == "'hi\\n' $B False\n"
    assert [file.name for file in task.result_files] == ["deep-new.txt"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "args", "resume"),
    [
        (REAL_CLAUDE, ["--print", "--output-format", "stream-json", "--verbose"], "--resume"),
        (REAL_CODEX, ["exec", "--json", "--skip-git-repo-check"], "resume"),
    ],
    ids=["claude", "codex"],
)
async def test_the_real_programs_speak_their_dialects(
    client, write, tmp_path, program, args, resume
):
    with ScriptedModel() as model:
        model.on("remember plums", "Noted.")
        model.on(
            "which fruit", lambda request: f"plums: {'remember plums' in str(request.messages)}"
        )
        model.on("break down", Refuse(400, "no credit"))
        settings = program.settings(model, tmp_path / "agent-home")
        command = {"path": settings["command"][0], "args": args, "env": settings["env"]}
        session = {"resume_args": [resume, "${SESSION_ID}"]}
        file = write(HEAD + tomlkit.dumps({"command": command, "session": session}))
        await client.daemon.import_node(plan_import(client.home, file, {}, False).request)

        first = await answer(client, "cli", "remember plums")
        assert (first.result, first.usage.tokens > 0) == ("Noted.", True), first.detail
        second = await answer(client, "cli", "which fruit", continues=first.id)
        assert second.result == "plums: True", second.detail
        assert "no credit" in (await answer(client, "cli", "break down")).detail
