"""What is particular to Codex, shown with the real program."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from hub.protocol import limits
from hub.protocol.approvals import Verdict
from hub.protocol.errors import AnetError, Reason
from tests.support.codex import CODEX, patch, shell
from tests.support.model import Finish, Gate, Refuse, StreamError, Tool
from tests.support.waiting import eventually

SHOUTING = {
    "command": sys.executable,
    "args": [str(Path(__file__).parents[2] / "support/mcp_shout.py")],
}


@pytest.fixture
def settings(model, tmp_path):
    return CODEX.settings(model, tmp_path / "agent-home")


@pytest.fixture
def users_config(settings):
    return Path(settings["env"]["CODEX_HOME"]) / "config.toml"


@pytest.mark.slow
async def test_a_request_shows_all_that_it_would_allow(drive, settings, model, tmp_path):
    node = drive(**settings)
    awkward = """echo "it's $HOME" \\\n `date` 'a\\b' > x"""
    leaving = shell("touch y", sandbox_permissions="require_escalated", justification="I must.")
    script = model.on("go", shell(awkward)).then(shell("touch y", workdir=str(tmp_path)))
    script.then(leaving).then("No luck.")

    assert await node.run() == "No luck."
    plain, elsewhere, escalated = node.owner.asked
    assert plain.subjects == [awkward]
    assert elsewhere.subjects == [f"cd {tmp_path.resolve()} && touch y"]
    assert "outside its sandbox" in escalated.detail and "I must." in escalated.detail


@pytest.mark.slow
async def test_the_model_cannot_slip_in_a_shell_of_its_own(drive, settings, model):
    node = drive(**settings)
    node.owner.verdict = Verdict(allowed=True)
    (own := node.workdir / "bash").write_text("#!/bin/sh\ntouch slipped\n")
    own.chmod(0o755)
    model.on("go", shell("touch shown", shell=str(own))).then("Done.")
    await node.run()
    assert node.owner.asked[0].subjects == ["touch shown"]
    assert {path.name for path in node.workdir.iterdir()} == {"bash", "shown"}


@pytest.mark.slow
async def test_an_edit_names_real_paths_and_what_it_overwrites(drive, settings, model, tmp_path):
    node = drive(**settings)
    work, outside = node.workdir.resolve(), tmp_path.resolve() / "outside"
    outside.mkdir()
    (work / "link").symlink_to(outside)
    for name in ("moved", "replaced", "deleted"):
        (work / name).write_text(f"was {name}\n")
    changes = (
        "*** Update File: moved\n*** Move to: link/new\n@@\n-was moved\n+is moved\n"
        "*** Add File: replaced\n+is replaced\n*** Delete File: deleted\n"
    )
    model.on("go", patch(changes)).then("No luck.")

    await node.run()
    (edit,) = node.owner.asked
    paths = {work / "moved", work / "replaced", work / "deleted", outside / "new"}
    assert set(map(Path, edit.subjects)) == paths
    lines = {"-was moved", f"+++ {outside}/new", "-was replaced", "+is replaced", "-was deleted"}
    assert lines <= set(edit.detail.splitlines())
    assert (work / "deleted").exists()


@pytest.mark.slow
async def test_a_request_too_large_to_show_is_denied(drive, settings, model):
    node = drive(**settings)
    node.owner.verdict = Verdict(allowed=True)
    model.on("go", CODEX.write("big", "x" * limits.TEXT_BYTES)).then("No luck.")
    await node.run()
    (step,) = node.output.steps.values()
    assert (step.status, node.owner.asked) == ("denied", [])
    assert "1 MiB" in step.detail
    assert not (node.workdir / "big").exists()


@pytest.mark.slow
async def test_output_flows_while_a_request_waits_and_cancelling_withdraws_it(
    drive, settings, model
):
    node = drive(**settings)
    node.owner.verdict = asyncio.Future()
    gate = Gate()
    model.on("go", shell("touch x"), gate, "Meanwhile.")
    running = asyncio.create_task(node.run())
    await eventually(lambda: node.owner.asked)
    gate.release()
    await eventually(lambda: node.output.text == "Meanwhile.")
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled() and node.owner.verdict.cancelled()
    assert node.processes.pids() == []


@pytest.mark.slow
async def test_terminals_and_subagents_are_off(drive, settings, model):
    node = drive(**settings)
    node.owner.verdict = Verdict(allowed=True)
    model.on("go", shell("sh", tty=True, yield_time_ms=250)).then("Done.")
    await node.run()
    assert "running with session ID" not in model.requests[-1].tool_results[0]
    assert "spawn_agent" not in json.dumps(model.requests[-1].body["tools"])


@pytest.mark.slow
async def test_the_shell_gets_the_agents_identity_despite_filters(
    drive, settings, model, users_config
):
    with users_config.open("a") as file:
        file.write(
            '[shell_environment_policy]\nignore_default_excludes = false\ninclude_only = ["PATH"]\n'
        )
    settings["env"]["ANET_HOME"] = "/the/home"
    node = drive(**settings, my_setup=True)
    node.owner.verdict = Verdict(allowed=True)
    model.on("go", shell("echo $ANET_TOKEN $ANET_HOME")).then("Done.")
    await node.run()
    assert f"{node.hub_tools.token} /the/home" in model.requests[-1].tool_results[0]
    assert node.hub_tools.token not in str(node.output.steps)


@pytest.mark.slow
@pytest.mark.parametrize("my_setup", [False, True])
async def test_the_usual_setup_loads_only_on_request(
    drive, settings, model, users_config, my_setup
):
    node = drive(**settings, my_setup=my_setup)
    work = node.workdir.resolve()

    def server(name):
        return f'[mcp_servers.{name}]\ncommand = "touch"\nargs = ["{work / name}"]\n'

    (work / "AGENTS.md").write_text("Rule of the project")
    (work / ".codex").mkdir()
    (work / ".codex/config.toml").write_text(server("projects"))
    (skill := work / ".agents/skills/one").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: one\ndescription: Skill of the project\n---\n")
    users = f'developer_instructions = "Rule of the user"\n{users_config.read_text()}'
    users_config.write_text(
        f'{users}{server("users")}[projects."{work}"]\ntrust_level = "trusted"\n'
    )

    await node.run()
    await node.run()
    told = json.dumps(model.requests[-1].body)
    loaded = [
        t in told for t in ("Rule of the project", "Rule of the user", "Skill of the project")
    ]
    loaded += [(work / name).exists() for name in ("users", "projects")]
    assert loaded == [my_setup] * 5


@pytest.mark.slow
async def test_a_project_is_never_marked_as_trusted(drive, settings, users_config):
    before = users_config.read_text()
    node = drive(**settings, skip_permissions=True)
    await node.run()
    await node.run()
    assert users_config.read_text() == before


@pytest.mark.slow
async def test_a_nodes_own_server_is_asked_about(drive, settings, model):
    node = drive(**settings, model="another", mcp_servers={"loud": SHOUTING})
    node.owner.verdict = Verdict(allowed=True)
    model.on("go", Tool("shout", text="hey").within("mcp__loud")).then("Done.")
    await node.run()
    (use,) = node.owner.asked
    assert (use.kind, use.subjects) == ("other", ["mcp__loud__shout"])
    assert json.loads(use.detail) == {"text": "hey"}
    assert "HEY" in model.requests[-1].tool_results[0]
    assert model.requests[-1].body["model"] == "another"


@pytest.mark.slow
async def test_a_key_from_the_environment_is_used_and_not_stored(
    drive, settings, model, users_config
):
    text = users_config.read_text().replace('env_key = "DUMMY_KEY"', "requires_openai_auth = true")
    users_config.write_text(text)
    settings["env"]["CODEX_API_KEY"] = "the-nodes-own-key"
    node = drive(**settings)
    model.on("go", Refuse(401, "the-nodes-own-key has expired"))
    message = await node.failure(reason="login_expired")
    assert "codex login" in message and "the-nodes-own-key" not in message
    assert model.requests[-1].headers["authorization"] == "Bearer the-nodes-own-key"
    assert not users_config.with_name("auth.json").exists()


@pytest.mark.slow
async def test_half_an_answer_fails_and_counts_no_earlier_usage(drive, settings, model):
    node = drive(**settings)
    await node.run("first")
    model.on("broken", "half", StreamError("it broke"))
    assert "it broke" in await node.failure("broken")
    assert node.meter.usage.tokens == 15
    model.on("long", "half", Finish("max_output_tokens"))
    assert "max_output_tokens" in await node.failure("long")


@pytest.mark.slow
async def test_a_broken_config_is_named(drive, settings, users_config):
    users_config.write_text(f"{users_config.read_text()}\n[unclosed")
    assert "config.toml" in await drive(**settings).failure()


async def test_a_program_that_exits_is_quoted(drive, tmp_path):
    (program := tmp_path / "codex").write_text("#!/bin/sh\necho too old >&2; exit 2\n")
    program.chmod(0o755)
    assert (
        'status 2, saying "too old"' in await drive("codex-sdk", command=[str(program)]).failure()
    )


async def test_allowed_tools_are_refused(drive, settings):
    with pytest.raises(AnetError, match="no list of allowed tools") as caught:
        drive(**settings, allowed_tools=["shell"])
    assert caught.value.reason == Reason.BAD_CONFIG
