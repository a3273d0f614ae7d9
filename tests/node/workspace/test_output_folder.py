"""An aginx.toml's `output_dir`: each task gets the files of its own turn, or is told why not."""

import asyncio
import json

import pytest

from node.runtimes.command import output_folder
from tests.support.agents import answer, ended, release
from tests.support.hub import send
from tests.support.waiting import eventually

# Its file is named after the task, and "first" waits at a gate.
WRITER = "read name; echo $name > made/$name; [ $name != first ] || { mkfifo gate; read _ < gate; }"


def agent_file(folder, alias, script, timeout=120):
    (folder / "made").mkdir(exist_ok=True)
    (file := folder / alias / "aginx.toml").parent.mkdir()
    file.write_text(
        f'id = "{alias}"\nname = "A"\nagent_type = "process"\noutput_dir = "made"\n'
        f'folder = "{folder}"\ntimeout = {timeout}\n'
        f'[command]\npath = "sh"\nargs = ["-c", {json.dumps(script)}]\n'
    )
    return file


@pytest.fixture
def imported(anet, client, project):
    async def create(alias, script, **options):
        file = agent_file(project, alias, script, **options)
        await asyncio.to_thread(anet, "node", "import", file, "--yes", env=anet.as_operator)

    return create


@pytest.mark.slow
async def test_turns_that_share_it_get_only_their_own_files(client, imported, project):
    await imported("one", WRITER)
    await imported("two", WRITER, timeout=2)
    first = await send(client.hub, "one", "first")
    await eventually((project / "gate").exists)
    second = await send(client.hub, "two", "second")
    await client.hub.wait(second.id, 3)  # Past its time-out, which must not count the wait.
    await eventually(lambda: release(project))
    for task, name in ((first, "first"), (second, "second")):
        assert [file.name for file in (await ended(client, task)).result_files] == [name]


async def test_a_pause_uses_none_of_the_time_of_a_turn_that_waited(client, imported, project):
    await imported("one", WRITER)
    await imported("two", WRITER, timeout=1)
    first = await send(client.hub, "one", "first")
    await eventually((project / "gate").exists)
    second = await send(client.hub, "two", "second")
    await eventually(lambda: len(output_folder._queue) == 2)
    await client.hub.pause("two")
    await eventually(lambda: release(project))
    await ended(client, first)
    await client.hub.wait(second.id, 2.5)  # Past its time-out.
    await client.hub.resume("two")
    assert (await ended(client, second)).state == "completed"


async def test_a_failed_turn_keeps_its_files_and_a_link_is_named(client, imported):
    await imported("cli", "echo half > made/report; ln -s report made/link; exit 1")
    task = await answer(client, "cli")
    assert [file.name for file in task.partial_files] == ["report"]
    assert "'link'" in task.steps[-1].detail


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("for n in $(seq 21); do echo > made/$n; done", "16 more"),
        ("head -c 17000000 /dev/zero > made/large", "'large'"),
        ("mkdir made/shut; echo > made/shut/a; chmod 0 made/shut", "'shut'"),
        ("echo > made/private; chmod 0 made/private", "'private'"),
    ],
)
def test_what_cannot_be_sent_fails_the_task_by_name(anet, project, script, named):
    anet.up()
    anet("node", "import", agent_file(project, "cli", script), "--yes", env=anet.as_operator)
    said = anet.run("send", "cli", "go", "--wait").err
    assert "it is still there" in said and named in said and "[invalid_output]" in said
