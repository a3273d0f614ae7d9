"""A slow peer is no silent one. The loop's clock jumps here, so nothing waits."""

import asyncio
import contextlib
import socket

import pytest

from hub.client.sockets.line_socket import LineSocket
from hub.client.sockets.listener import Listener
from hub.protocol.agent_url import encryption, frames
from hub.protocol.agent_url.address import AgentAddress
from node.gateway.client.remote import Remote


@pytest.fixture
async def skip(monkeypatch):
    loop, skipped = asyncio.get_running_loop(), []
    monkeypatch.setattr(loop, "time", lambda time=loop.time: time() + sum(skipped))

    async def skip(seconds):
        skipped.append(seconds)
        for _ in range(5):  # For what is due, and what that wakes.
            await asyncio.sleep(0)

    return skip


async def test_a_long_answer_may_take_as_long_as_it_keeps_coming(skip):
    text = "x" * 500_000

    async def serve(line):
        line.slot.release()  # As for a client that has signed in.
        hello = (await line.receive())["params"]["noise"]
        noise, reply = encryption.answer(encryption.CONVERSATION, bytes(32), hello)
        await line.send({"id": 0, "result": {"noise": reply}})
        wire = encryption.SealedWire(line, noise, frames.REQUEST_BYTES)
        await wire.receive()

        async def slowly(frame):
            await skip(30)
            line.write(frames.encode(frame))

        line.send = slowly
        await wire.send({"result": {"stopReason": "end_turn", "response": text}})

    listener = Listener(serve)
    address = AgentAddress("127.0.0.1", await listener.open("127.0.0.1", 0), agent="far")
    async with Remote.open(address, None, None) as remote:
        assert (await remote.prompt("go", len, lambda: None)).response == text
    await listener.close()


async def test_a_peer_that_reads_is_not_cut_because_others_write_to_it_faster(skip):
    ours, theirs = socket.socketpair()
    line = LineSocket(*await asyncio.open_connection(sock=ours), frames.REQUEST_BYTES)
    with theirs, contextlib.closing(line):
        line.write(bytes(2**22))
        draining = asyncio.create_task(line.drain())
        await skip(0)
        theirs.recv(2**20)
        line.write(bytes(2**22))
        await skip(0)
        await skip(frames.STALL_SECONDS)
        assert not draining.done()
        await skip(frames.STALL_SECONDS)
        with pytest.raises(frames.Broken, match="nothing was read"):
            await draining
