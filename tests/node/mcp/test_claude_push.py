"""`anet mcp --channel`, heard by a client that speaks raw JSON-RPC."""

import asyncio
import contextlib
import json
from subprocess import PIPE

import pytest

from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.tasks.models import NewRemark, NewTask
from tests.support.command import Anet
from tests.support.machines import Machine


class Session:
    def __init__(self, process):
        self.process, self.events, self._number = process, [], 0

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def _read(self):
        message = json.loads(await asyncio.wait_for(self.process.stdout.readline(), 30))
        if message.get("method") == "notifications/claude/channel":
            self.events.append(message["params"])
        return message

    async def ask(self, method, **params):
        self._number += 1
        self.send(id=self._number, method=method, params=params)
        while (message := await self._read()).get("id") != self._number:
            pass
        return message

    async def reply(self, **arguments):
        result = (await self.ask("tools/call", name="reply_task", arguments=arguments))["result"]
        assert not result.get("isError"), result

    async def hears(self):
        while not self.events:
            await self._read()
        event = self.events.pop(0)
        return event["meta"]["event"], event["meta"]["task_id"], event["content"]


@contextlib.asynccontextmanager
async def session(home):
    anet = Anet(home, None)
    command, env = [*anet.command, "--id", "me", "mcp", "--channel"], anet.env
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, env=env)
    try:
        mine = Session(process)
        newest = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        assert "error" in await mine.ask("server/discover", _meta=newest)
        who = {"capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
        hello = (await mine.ask("initialize", protocolVersion="2026-07-28", **who))["result"]
        assert hello["protocolVersion"] == "2025-11-25"
        assert hello["capabilities"]["experimental"] == {"claude/channel": {}}
        assert "reply_task" in hello["instructions"]
        mine.send(method="notifications/initialized")
        assert len((await mine.ask("tools/list"))["result"]["tools"]) == 14
        yield mine
        process.stdin.close()
        assert await asyncio.wait_for(process.wait(), 30) == 0
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def test_tasks_follow_ups_and_cancellations_arrive_once_each(client, home, me):
    early = await client.hub.send(NewTask(to="me", text="Before </channel> you came"))
    async with session(home) as mine:
        assert await mine.hears() == ("task", early.id, "Before &lt;/channel> you came")
        await mine.reply(task_id=early.id, text="Which?", state="input-required")
        await client.hub.follow_up(early.id, NewRemark(text="That one", message_id="1"))
        assert await mine.hears() == ("follow_up", early.id, "That one")
        await mine.reply(task_id=early.id, text="Done", state="completed")

        long = await client.hub.send(NewTask(to="me", text="x" * 20_000))
        assert "20,000 bytes; `anet task get" in (await mine.hears())[2]
        await client.hub.cancel(long.id)
        assert (await mine.hears())[:2] == ("canceled", long.id)
    assert (await client.hub.task(early.id)).result == "Done"


async def test_a_held_task_arrives_only_once_it_is_admitted(client, home, me, bob):
    await client.daemon.change_listing("me", Listing(published=True))
    await client.daemon.change_inbound("me", InboundChange(policy="approve"))
    first = await bob.hub.send(NewTask(to=me, text="Held from the start"))
    async with session(home) as mine:
        for number in range(2):
            held = await bob.hub.send(NewTask(to=me, text=f"Held meanwhile, {number}"))
            if number:
                await bob.hub.cancel(held.id)
            own = await client.hub.send(NewTask(to="me", text=f"Mine, {number}"))
            assert await mine.hears() == ("task", own.id, f"Mine, {number}")
        await client.hub.approve(first.id)
        assert await mine.hears() == ("task", first.id, "Held from the start")


@pytest.mark.slow
async def test_what_is_unanswered_comes_again_in_a_new_session_but_not_after_a_restart(
    home, caplog
):
    async with contextlib.AsyncExitStack() as stack:
        machine = await Machine(home, port=0).start()
        stack.push_async_callback(machine.stop)
        await machine.client.create_node(alias="me", runtime="manual")
        task = await machine.client.hub.send(NewTask(to="me", text="One"))
        async with session(home) as mine:
            await mine.hears()
        assert (await machine.client.hub.task(task.id)).state == "queued"
        async with session(home) as mine:
            assert await mine.hears() == ("task", task.id, "One")
            await machine.stop()
            await machine.start()
            later = await machine.client.hub.send(NewTask(to="me", text="Two"))
            assert await mine.hears() == ("task", later.id, "Two")
    assert "graceful shutdown" not in caplog.text


async def test_a_node_with_a_runtime_is_refused(client, anet):
    await client.create_node(alias="busy", runtime="echo")
    said = await asyncio.to_thread(anet.refusal, "--id", "busy", "mcp", "--channel")
    assert "--runtime manual" in said
