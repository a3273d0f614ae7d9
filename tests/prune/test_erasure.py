"""After `anet prune` or `anet node rm`, no byte under the home holds what has gone."""

import asyncio
import json
import os
import time
from pathlib import Path

import pytest

from hub.protocol.messages import NewMessage
from hub.protocol.tasks.models import NewTask
from hub.protocol.tasks.work import Attempt
from hub.services import prune as pruning
from node.gateway.settings import NewClient
from node.identity.chain import ChainQuery
from tests.channels.conftest import api  # noqa: F401 - a fixture
from tests.support.agents import GATED, answer, release
from tests.support.chats import paired_phone
from tests.support.claude import CLI as CLAUDE
from tests.support.codex import CODEX
from tests.support.command import Anet
from tests.support.gateway import Raw
from tests.support.machines import Machine, second_home
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually, until

SECRET = "walrusmarker"
# It repeats the task on stderr, and in a read-only tree, which cannot be sent.
LEAVES_A_TREE = [
    "sh",
    "-c",
    'cd "$ANET_FILES_OUT"; mkdir tree; tee tree/copy >&2; chmod -R a-w tree; chmod 0 tree',
]


def holding(home, text=SECRET):
    found = (Path(folder, name) for folder, _, names in os.walk(home.path) for name in names)
    return sorted(
        str(path.relative_to(home.path))
        for path in found
        if path.is_file() and text.encode() in path.read_bytes()
    )


async def all_is_a_second_old():
    then = time.time()
    await eventually(lambda: time.time() > then + 1.05)


async def prune(anet, *options):
    await all_is_a_second_old()
    done = await asyncio.to_thread(anet.run, "prune", "--older-than", "1s", *options)
    assert done.returncode == 0, done.err
    return done


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def talker(model):
    def create(client, alias="agent"):
        return client.create_node(alias=alias, runtime="openai", url=model.openai_url, model="m")

    return create


async def ask_through_gateway(client, text):
    status = await client.daemon.gateway.start(port=0)
    issued = await client.daemon.gateway.authorize(NewClient(name="ada"))
    raw = await Raw.dial(status.port)
    await raw.result("initialize", _meta={"authToken": issued.token})
    await raw.result("prompt", agent="agent", message=text)
    raw.close()


async def test_prune_leaves_no_byte(anet, home, client, api, talker, monkeypatch):  # noqa: F811
    monkeypatch.setattr(pruning, "_ATTACHING_SECONDS", 0)
    await talker(client)
    await client.create_node(alias="maker", runtime="command", command=LEAVES_A_TREE)
    phone, stranger = await paired_phone(client, api), api.user(66, "eve")
    stranger.say(SECRET)
    await stranger.sees("66")
    phone.say(f"{SECRET} in a chat")
    await phone.sees("You said")
    phone.say("/tasks")
    await phone.sees("completed, agent")
    await ask_through_gateway(client, f"{SECRET} from afar")
    await client.daemon.gateway.stop()
    await answer(client, "agent", f"{SECRET} " * 5_000)
    file = await client.hub.attach("notes.txt", SECRET.encode())
    await answer(client, "maker", SECRET, files=[file])
    await client.hub.send_message(NewMessage(to="maker", text=SECRET))
    await eventually(lambda: "message from" in (home.nodes / "maker/node.log").read_text())
    before = holding(home)
    for place in ("hub.db", "channel.db", "conversations.db", "journal.db", "node.log"):
        assert any(place in path for path in before), place

    foreseen = json.loads((await prune(anet, "--dry-run", "--json")).out)
    assert {p.partition(".db")[0] for p in holding(home)} >= {p.partition(".db")[0] for p in before}
    question = await asyncio.to_thread(anet.refusal, "prune", "--older-than", "1s")
    removed = json.loads((await prune(anet, "--yes", "--json")).out)
    assert holding(home) == []
    assert removed == foreseen | {"files": 1}
    assert (removed["tasks"], removed["messages"], removed["conversations"]) == (4, 1, 4)
    assert "the only copy of what 1 run made" in question and removed["unsent"][0] in question
    phone.say("again")
    await phone.sees("again")
    assert len(await client.daemon.chain_entries("agent", ChainQuery())) >= 3


async def test_what_is_open_or_in_use_stays(anet, home, client, api, talker, model, project):  # noqa: F811
    await talker(client)
    noisy = ["sh", "-c", 'echo "busy with the open one" >&2; exec "$@"', "sh", *GATED]
    await client.create_node(alias="slow", runtime="command", command=noisy)
    phone = await paired_phone(client, api, "slow")
    phone.say("the open one")
    await phone.sees("started")
    first = await answer(client, "agent", "The word is plum.")
    await client.control_node("agent", "stop")
    second = await client.hub.send(NewTask(to="agent", text="Which?", continues=first.id))

    assert json.loads((await prune(anet, "--yes", "--json")).out)["tasks"] == 1
    assert "nodes/slow/node.log" in holding(home, "busy with the open one")
    assert any("channel.db" in path for path in holding(home, "the open one"))
    await client.control_node("agent", "start")
    await client.hub.wait(second.id, 30)
    assert ("user", "The word is plum.") in model.requests[-1].said
    await eventually(lambda: release(project))
    await phone.sees("the open one")


@pytest.mark.slow
@pytest.mark.parametrize("away", [True, False])
async def test_a_joined_machine_catches_up(anet, home, client, api, talker, monkeypatch, away):  # noqa: F811
    if not away:
        monkeypatch.setattr("anet_tui.daemon.prune.POLL_SECONDS", 0.05)
        monkeypatch.setattr("anet_tui.daemon.prune.QUIET_SECONDS", 0)
    far = await Machine(second_home(home)).start()
    try:
        await talker(far.client)
        maker = await far.client.create_node(
            alias="maker", runtime="command", command=LEAVES_A_TREE
        )
        phone = await paired_phone(far.client, api)
        phone.say(SECRET)
        await phone.sees("You said")
        await answer(client, "maker", SECRET)
        foreign = far.home.work / ".files" / maker.aid[-16:] / "unsent/of-another-hub-attempt-1"
        foreign.mkdir(parents=True)
        (of_a_lost_journal := foreign.with_name(f"{'0' * 24}-1")).mkdir()
        await all_is_a_second_old()  # The chat's answer is settled by then.
        if away:
            await far.stop()
        assert holding(far.home)
        await prune(anet, "--yes")
        if away:
            await far.start()
        await eventually((far.home.path / "pruned.json").exists)
        await eventually(lambda: not holding(far.home))
        assert foreign.exists() and of_a_lost_journal.exists()
        await prune(Anet(far.home, anet.cwd), "--yes")
        assert not (foreign.exists() or of_a_lost_journal.exists())
    finally:
        await far.stop()


@pytest.mark.slow
@pytest.mark.parametrize("program", [CLAUDE, CODEX], ids=["claude", "codex"])
async def test_the_agents_transcripts_and_safety_copies_are_named(
    anet, home, client, model, tmp_path, program
):
    await client.create_node(alias="agent", **program.settings(model, tmp_path / "agent-home"))
    await answer(client, "agent", SECRET)
    (copy := home.server / "hub.db.v1").write_text(SECRET)
    said = (await prune(anet, "--yes")).err
    assert holding(home) == ["server/hub.db.v1"]
    assert str(copy) in said and f"its own transcripts in {tmp_path / 'agent-home'}" in said
    await answer(client, "agent", "Another matter.")
    assert (
        "its own transcripts"
        in (await asyncio.to_thread(anet.run, "node", "rm", "agent", "-y")).err
    )
    pruned, deleted = map(Path, (home.path / "agent-transcripts.txt").read_text().splitlines())
    assert SECRET in pruned.read_text() and "Another matter." in deleted.read_text()


async def test_deleting_a_node_takes_its_gateway_conversations(home, client, talker):
    await talker(client)
    await ask_through_gateway(client, SECRET)
    await client.delete_node("agent")
    assert {path.partition("/")[0] for path in holding(home)} == {"server"}


def test_read_only_trees_stop_neither_and_each_says_so_first(anet, home):
    anet.up()
    for alias in ("deleted", "pruned"):
        anet("node", "create", alias, "--runtime", "command", "--", *LEAVES_A_TREE)
        anet.run("send", alias, SECRET, "--wait")
    until(lambda: len([*home.work.glob(".files/*/unsent/*/files/tree")]) == 2)
    for tree in home.work.glob(".files/*/unsent/*/files/tree"):
        tree.chmod(0)
    # An earlier anet named these by a hash.
    released = tree.parents[2] / Attempt(task_id="long gone", number=1).file_name
    released.mkdir(mode=0o500)

    question = anet.refusal("node", "rm", "deleted")
    assert "the only copy of what" in question and "until `anet prune`" in question
    anet("node", "rm", "deleted", "--yes")
    assert len([*home.work.glob(".files/*")]) == 1
    asyncio.run(prune(anet, "--yes"))
    assert not [*home.work.glob(".files/*/unsent/*")] and not holding(home)
