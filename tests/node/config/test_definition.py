import pytest

from tests.support.agents import answer
from tests.support.hub import refused


@pytest.mark.parametrize(
    ("settings", "reason", "saying"),
    [
        ({"alias": "../x"}, "invalid_input", "cannot name a node"),
        ({"runtime": "gpt"}, "invalid_input", "choose one of"),
        ({"runtime": "command"}, "invalid_input", "needs a program"),
        ({"runtime": "command", "command": ["nope"]}, "program_missing", "'nope'"),
        ({"runtime": "command", "command": ["wc -l"]}, "program_missing", "separate words"),
        ({"runtime": "claude-code-cli", "search_path": "/none"}, "program_missing", "npm install"),
        ({"runtime": "openai"}, "invalid_input", "--model"),
        ({"command": ["cat"]}, "invalid_input", "runs no program"),
        ({"workdir": "missing"}, "invalid_input", "not a folder"),
        ({"workdir": ".."}, "invalid_input", "could edit the keys"),
        ({"workdir": "../home/nodes"}, "invalid_input", "could edit the keys"),
        ({"concurrency": 0}, "invalid_input", "concurrency"),
        ({"env": {"A B": "x"}}, "invalid_input", "env"),
    ],
)
async def test_a_bad_definition_is_refused_and_leaves_nothing(
    client, home, settings, reason, saying
):
    with refused(reason, saying):
        await client.create_node(**{"alias": "n", "runtime": "echo"} | settings)
    assert list(home.nodes.iterdir()) == [] and await client.hub.nodes() == []


async def test_a_node_works_here_unless_here_contains_the_home(client, home, project):
    assert (await client.create_node(alias="a", runtime="echo")).workdir == str(project)
    above = await client.create_node(
        alias="b", runtime="command", command=["pwd"], cwd=home.path.parent
    )
    assert (await answer(client, "b")).result == f"{above.workdir}\n" == f"{home.work / 'b'}\n"


async def test_a_private_folder_is_never_handed_to_a_second_node(client, home):
    first = await client.create_node(alias="a", runtime="echo", cwd=home.path.parent)
    await client.delete_node("a")
    second = await client.create_node(alias="a", runtime="echo", cwd=home.path.parent)
    assert (first.workdir, second.workdir) == (str(home.work / "a"), str(home.work / "a-2"))


async def test_a_program_is_found_where_its_creator_would_find_it(client, project, tmp_path):
    script = project / "hello"
    script.write_text("#!/bin/sh\necho hi\n")
    script.chmod(0o755)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    common = {"runtime": "command", "workdir": elsewhere}
    await client.create_node(alias="a", command=["./hello"], **common)
    await client.create_node(alias="b", command=["hello"], search_path=str(project), **common)
    assert [(await answer(client, alias)).result for alias in "ab"] == ["hi\n", "hi\n"]


async def test_a_name_is_free_again_after_deletion_but_the_identity_is_new(client, home):
    first = await client.create_node(alias="节点", runtime="echo")
    with refused("alias_taken"):
        await client.create_node(alias="节点", runtime="echo")
    task = await answer(client, "节点")
    await client.delete_node("节点")
    assert list(home.nodes.iterdir()) == []
    assert (await client.create_node(alias="节点", runtime="echo")).aid != first.aid
    assert (await client.hub.task(task.id)).result == "work"


async def test_everything_in_a_home_is_private(client, home):
    await client.create_node(alias="a", runtime="echo")
    await answer(client, "a")
    modes = {path: path.stat().st_mode & 0o077 for path in [home.path, *home.path.rglob("*")]}
    assert len(modes) > 10 and {path for path, mode in modes.items() if mode} == set()
