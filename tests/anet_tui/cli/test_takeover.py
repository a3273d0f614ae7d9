"""`anet attach` and `--resume`: the real `claude` and `codex`, in a real terminal."""

import json
import subprocess
import uuid
from pathlib import Path

import pytest

from node.worker.failures import CARRY_ON
from tests.support.claude import CLAUDE, DUMMY_KEY, claude_env
from tests.support.codex import codex_settings
from tests.support.command import BIN
from tests.support.model import Gate, ScriptedModel
from tests.support.terminal import ENTER, Terminal
from tests.support.waiting import until


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def claude(model, tmp_path, project):
    """As someone has it who has used it in this project before."""
    env = claude_env(model, tmp_path / "agent-home") | {"HTTPS_PROXY": model.url}
    answered = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(project.resolve()): {"hasTrustDialogAccepted": True}},
    }
    Path(env["CLAUDE_CONFIG_DIR"]).mkdir()
    Path(env["CLAUDE_CONFIG_DIR"], ".claude.json").write_text(json.dumps(answered))
    return {"runtime": "claude-code-cli", "command": [CLAUDE], "env": env}


@pytest.fixture
def codex(model, tmp_path, project):
    settings = codex_settings(model, tmp_path / "agent-home")
    settings["env"]["HTTPS_PROXY"] = model.url
    with Path(settings["env"]["CODEX_HOME"], "config.toml").open("a") as config:
        config.write(f'[projects."{project.resolve()}"]\ntrust_level = "trusted"\n')
    return settings


def creation(settings, *options, alias="agent"):
    env = [f"--env={name}={value}" for name, value in settings["env"].items()]
    runtime = ["--runtime", settings["runtime"]]
    return ["node", "create", alias, *runtime, *env, *options, "--", *settings["command"]]


def attached(anet, *options):
    return Terminal([BIN / "anet", "attach", "agent", *options], anet.env, anet.cwd, (120, 50))


def enter(terminal, text):
    terminal.paste(text)
    terminal.see(text)
    terminal.type(ENTER)


@pytest.mark.slow
@pytest.mark.parametrize("program", ["claude", "codex"])
def test_the_node_carries_on_with_what_was_said_in_the_terminal(anet, model, request, program):
    anet.up()
    anet(*creation(request.getfixturevalue(program)))
    first = anet.json("send", "agent", "The word is plum.", "--wait")["id"]
    model.on("essay", "Chapter one. ", writing := Gate())
    model.on("French", "Bien entendu.")
    model.on(CARRY_ON, "Chapitre deux.")
    task = anet("send", "agent", "Write the essay.", "--continue", first).strip()
    until(writing.reached.is_set)
    with attached(anet) as terminal:
        terminal.see("You said: The word is plum.")
        held = anet.run("send", "agent", "Another matter.")
        assert "taken over in a terminal" in held.err
        enter(terminal, "Do it in French.")
        terminal.see("Bien entendu.")
        assert {t["state"] for t in anet.json("task", "ls", "-n", 2)} == {"queued"}
        enter(terminal, "/exit")
        assert terminal.exit_code() == 0
        terminal.see(f"task {task[:8]} goes on")
    assert anet("task", "watch", task).endswith("Chapitre deux.")
    (carried_on,) = [r for r in model.requests if CARRY_ON in r.prompt]
    assert ("assistant", "Bien entendu.") in carried_on.said
    assert anet("task", "watch", held.out.strip()) == "You said: Another matter."


@pytest.mark.slow
def test_the_hold_outlasts_a_restart_but_not_its_terminal(anet, claude):
    anet.up()
    anet(*creation(claude))
    anet("send", "agent", "The word is plum.", "--wait")
    with attached(anet) as terminal:
        terminal.see("You said: The word is plum.")
        terminal.see("manual mode", without=["auto mode on"])
        with attached(anet) as second:
            second.see("Another terminal is attached")
        anet("restart")
        held = anet.run("send", "agent", "Next.")
        assert "taken over in a terminal" in held.err
        terminal.close()
        assert anet("task", "watch", held.out.strip(), "--timeout", 30) == "You said: Next."


@pytest.mark.slow
def test_a_conversation_that_began_outside_is_adopted(anet, claude, model, project, tmp_path):
    began = str(uuid.uuid4())
    outside = [CLAUDE, "-p", f"--session-id={began}", "The word is plum."]
    subprocess.run(outside, env=claude["env"], cwd=project, input=b"", check=True)
    anet.up()
    (tmp_path / "elsewhere").mkdir()
    moved = creation(claude, "--resume", began, "--workdir", tmp_path / "elsewhere")
    assert f"began in {project.resolve()}" in anet.refusal(*moved)
    anet(*creation(claude, "--resume", began))
    with attached(anet) as terminal:
        terminal.see("You said: The word is plum.")
    script = ["--runtime", "command", "--", "sh", "-c", "anet send agent 'From an agent.' --wait"]
    anet("node", "create", "other", *script)
    knew = []
    for to in ("other", "agent", "agent"):
        anet("send", to, "Which word?", "--wait")
        knew.append(("user", "The word is plum.") in model.requests[-1].said)
    assert knew == [False, True, False]


@pytest.mark.slow
def test_codex_adopts_a_thread_too(anet, codex, model, project):
    outside = [*codex["command"], "exec", "--json", "--skip-git-repo-check", "The word is plum."]
    said = subprocess.check_output(outside, env=codex["env"], cwd=project, input=b"")
    anet.up()
    anet(*creation(codex, "--resume", json.loads(said.splitlines()[0])["thread_id"]))
    anet("send", "agent", "Which word?", "--wait")
    assert ("user", "The word is plum.") in model.requests[-1].said


def test_what_cannot_be_taken_over_is_refused_and_nothing_changes(anet, claude, codex):
    anet.up()
    for settings in (claude, codex):
        for unknown in (uuid.uuid4(), "*"):
            assert "has no conversation" in anet.refusal(*creation(settings, "--resume", unknown))
    echo = ["node", "create", "echo", "--runtime", "echo"]
    assert "no conversations of its own" in anet.refusal(*echo, "--resume", uuid.uuid4())
    assert anet.json("node", "ls") == []
    anet(*echo)
    anet(*creation(claude))
    task = anet.json("send", "echo", "hello", "--wait")["id"]
    assert "has no screen to attach to" in anet.refusal("attach", "echo")
    assert "has not begun a conversation" in anet.refusal("attach", "agent")
    assert "is with echo" in anet.refusal("attach", "agent", "--task", task)
    anet("send", "agent", "hello", "--wait")
    assert "[tty_required]" in anet.refusal("attach", "agent")
    assert [node["status"] for node in anet.json("node", "ls")] == ["idle", "idle"]
