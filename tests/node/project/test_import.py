import json

import pytest

from node.config.folder import NodeFolder
from node.home_files import write_model
from node.project.commhub import read_node
from node.project.locations import node_files
from node.project.plan import imported_from, plan_import
from tests.support.hub import refused


@pytest.fixture
def file(project):
    (project / ".anet/nodes/folder").mkdir(parents=True)
    return project / ".anet/nodes/folder/config.json"


@pytest.fixture
def imported(client, file):
    async def run(config, skip_permissions=False, file=file):
        file.write_text(json.dumps(config))
        plan = plan_import(client.home, file, imported_from(client.home), skip_permissions)
        await client.daemon.import_node(plan.request)
        return plan

    return run


def test_a_commhub_file_in_anets_terms(file, project, monkeypatch):
    flags = {"maxTurns": 50, "maxBudgetUsd": 0, "claudeTimeoutMs": 1500, "teammateMode": "x"}
    env = {"A": {"_envRef": "BOTH"}, "STOLEN": {"_envRef": "ANET_TOKEN"}}
    stated = {"node_name": "审阅", "tools": "Read, Grep", "systemPrompt": "Be brief."}
    file.write_text(json.dumps(stated | {"flags": flags, "env": env, "token": {"_envRef": "T"}}))
    file.with_name(".env").write_text("BOTH=file\nLOOSE=${HOME}\nCOMMHUB_TOKEN=ntok_x\n")
    for name in ("BOTH", "LOOSE", "ANET_TOKEN"):
        monkeypatch.setenv(name, "shell")
    node = read_node(file)
    assert node.alias == "审阅" and node.settings == {
        "workdir": str(project),
        "runtime": "claude-agent-sdk",
        "system_prompt": "Be brief.",
        "allowed_tools": ["Read", "Grep"],
        "max_turns": 50,
        "turn_timeout": 1.5,
        "env.A": {"_envRef": "BOTH"},
        "env.LOOSE": {"_envRef": "LOOSE"},
    }
    assert node.secrets == {"BOTH": "shell", "LOOSE": "${HOME}"}
    assert node.left_out == ["token", "flags.teammateMode", "env.STOLEN", "env.COMMHUB_TOKEN"]


def test_the_operator_sees_what_steers_an_agent_and_no_secret(home, file):
    env = {"API_KEY": "s3cret", "HTTPS_PROXY": "http://me:s3cret@127.0.0.1", "PATH": "/a\n+ b"}
    file.write_text(json.dumps({"env": env}))
    assert plan_import(home, file, {}, False).changes[2:] == [
        "+ env.API_KEY = (hidden)",
        '+ env.HTTPS_PROXY = "http://(hidden)@127.0.0.1"',
        '+ env.PATH = "/a\\n+ b"',
    ]


def test_skipping_permissions_needs_its_own_yes(home, file):
    file.write_text(json.dumps({"flags": {"dangerouslySkipPermissions": True}}))
    withheld, allowed = (plan_import(home, file, {}, allow) for allow in (False, True))
    assert withheld.asks_to_skip_permissions
    assert "skip_permissions" not in withheld.request.approval.settings
    assert allowed.changes[-1] == "+ skip_permissions = true"


async def test_an_update_keeps_the_operators_edits_and_drops_what_the_project_dropped(
    imported, home, file, monkeypatch
):
    monkeypatch.setenv("ONCE", "value")
    first = {"runtime": "command", "command": ["cat"], "env": {"A": {"_envRef": "ONCE"}}}
    await imported(first)
    (folder,) = NodeFolder.all_in(home)
    edits = {"concurrency": 3, "mine": 1, "env": folder.config().env | {"OWN": "x"}}
    write_model(folder.config_file, folder.config().model_copy(update=edits))
    monkeypatch.delenv("ONCE")
    assert (await imported(first)).changes == [] and folder.secrets() == {"ONCE": "value"}

    before = folder.config()
    with refused("program_missing"):
        await imported(first | {"command": ["no-such-program"]})
    assert folder.config() == before

    plan = await imported({"runtime": "echo"})
    assert plan.changes == ['~ runtime = "echo", was "command"', "- command", "- env.A"]
    config = folder.config()
    assert (config.command, config.concurrency, config.mine) == ([], 3, 1)
    assert (config.env, folder.secrets()) == ({"OWN": "x"}, {})


async def test_a_project_may_move_but_never_takes_over_another_node(imported, client, project):
    await client.create_node(alias="mine", runtime="echo")
    with refused("alias_taken", "did not come from"):
        await imported({"alias": "Mine", "runtime": "echo"})
    await imported({"runtime": "echo"})
    moved = project.with_name("moved")
    moved.mkdir()
    (project / ".anet").rename(moved / ".anet")
    (file,) = node_files(client.home, moved)
    plan = await imported({"runtime": "echo"}, file=file)
    assert plan.changes == [f'~ workdir = "{moved}", was "{project}"']
    assert (await client.hub.node("folder")).workdir == str(moved)
