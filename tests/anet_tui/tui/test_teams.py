"""The panes with other people and other machines in the network."""

import asyncio

import pytest

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from anet_tui.daemon.launcher import stop_daemon
from anet_tui.daemon.lock import lock_holder
from anet_tui.tui.app import ControlRoom
from hub.protocol.messages import NewMessage
from tests.support.machines import second_home
from tests.support.waiting import eventually


async def test_the_owner_runs_a_node_on_another_machine(control_room, home):
    async with Daemon.open(second_home(home)) as far, Client.open(far.home) as there:
        await there.create_node(alias="remote", runtime="echo")
        async with control_room() as me:
            await me.see("admin@", " Started")
            await me.press("x")
            await me.see("■ stopped")
            await me.press("u")
            await me.see("● idle")


async def test_a_member_sees_what_is_not_theirs_as_such(control_room, client, echo, send, newcomer):
    await send("parrot", "a secret", wait=True)
    await client.hub.send_message(NewMessage(to="parrot", text="a secret"))
    bob = await newcomer("bob")
    async with control_room(home=bob.home) as me:
        await me.see("Only its owner, admin, can read its log.", without=["x stop", "d delete"])
        for key in "34":
            await me.press(key)
            await me.see("private", "Private: only the sender", without=["secret"])
        await me.press("n", *"please", "enter")
        await me.see("It waits for admin's approval", "1 held", without=["WAITING"])
        await me.see(without=["w waiting"])
        await me.press("w")
        await me.see("Nothing waits for you.")


async def test_a_member_is_offered_to_cancel_only_their_own_task(
    control_room, gated, send, newcomer
):
    await send("slow", "job")
    async with control_room(home=(await newcomer("bob")).home) as me:
        await me.press("3")
        await me.see("▶ running")
        await me.press("c")
        await me.see("Only its sender, the node's owner", without=["c cancel"])
        await me.press("n", *"please", "enter")
        await me.see("It waits for admin's approval", "c cancel")


async def test_a_viewer_is_offered_nothing_to_send(control_room, echo, newcomer):
    async with control_room(home=(await newcomer("eve", "viewer")).home) as me:
        await me.press("n")
        await me.see("! Only members can send to nodes", without=["n new task", "a add"])
        await me.press("5")
        await me.see("your role is viewer", without=["Write to"])


async def test_an_outside_worker_of_any_name(control_room, client):
    alias = "总控 / #1 🤖"
    network_id = (await client.hub.whoami()).network_id
    token = await client.hub.accounts.create_worker_token(network_id, alias)
    report = {"resume_id": "r", "alias": alias, "status": "idle", "agent": "http-api"}
    call = {"name": "report_status", "arguments": report}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    answer = await client.hub.connection.pool.post(
        "/mcp", json=request, headers={"Authorization": f"Bearer {token}"}
    )
    assert answer.is_success and not answer.json()["result"].get("isError"), answer.text
    async with control_room() as me:
        await me.see(alias, "http-api", "anet does not run this outside worker", without=["x stop"])
        await me.press("enter", *"hello", "enter")
        await me.see("› you", "○ queued")


@pytest.mark.slow
async def test_a_renamed_node_keeps_its_history_and_its_chat(control_room, echo, send):
    await send("parrot", "before", wait=True)
    async with control_room() as me:
        await me.press("3", "5", "escape", "2", "R", *"../x", "enter")
        await me.see("cannot name a node")
        await me.press("ctrl+u", *"macaw", "enter")
        await me.see("─ macaw ─")
        await me.press("3")
        await me.see("before", "macaw", without=["parrot"])
        await me.press("5")
        await me.see("Write to macaw")
        await me.press(*"after", "enter")
        await me.see(without=["parrot"])
        await eventually(lambda: me.screen.count("◆ macaw") == 2)


@pytest.mark.slow
async def test_a_joined_home_opens_and_quits_while_its_hub_is_down(home, person):
    async with Daemon.open(home, port=0):
        joined = second_home(home)
    try:
        async with ControlRoom(joined).run_test() as pilot:
            me = person(pilot)
            await me.see("Disconnected", "The hub at", without=["Loading", "onnecting"])
            async with Daemon.open(home):
                await me.see("Add your first agent", without=["Disconnected"])
            await me.see("Disconnected")
            await me.press("q")
            await eventually(lambda: not me.app.is_running)
        assert lock_holder(joined) is None
    finally:
        stop_daemon(joined)


@pytest.mark.slow
async def test_quitting_a_joined_home_asks_while_its_nodes_work(
    control_room, home, gated_command, send
):
    joined = second_home(home)
    try:
        async with control_room(home=joined) as me, Client.open(joined) as there:
            await there.create_node(alias="slow", runtime="command", command=gated_command)
            await send("slow", "work")
            await me.see("▶ working")
            await me.press("q")
            await me.see("would cut short: 1 running task")
    finally:
        await asyncio.to_thread(stop_daemon, joined)
