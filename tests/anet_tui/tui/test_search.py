import asyncio

import pytest

from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError, Reason
from hub.protocol.messages import NewMessage


async def test_typing_finds_and_enter_goes_there(control_room, client, echo, send):
    task = await send("parrot", "first line\n请查看节点状态 in [bold]checkToken[/]", wait=True)
    await client.hub.send_message(NewMessage(to="parrot", text="A token\nand its second line"))
    async with control_room() as me:
        await me.press("F")
        await me.see("Type words")
        me.type("token")
        await me.see("2 found", "▌» message", "[bold]checkToken[/]")
        me.type(" nowhere")
        await me.see("Nothing that you may read")
        await me.press("escape", "F")
        me.type("节点")
        await me.press("enter")  # Before the answer has come.
        await me.see(task.id[:8], without=["Search"])
        await me.press("F")
        me.type("second")
        await me.press("enter")
        await me.see("admin → parrot", "and its second line", without=["Search"])


@pytest.mark.slow
async def test_the_end_of_the_list_brings_older_matches(control_room, client, echo):
    for number in range(35):
        await client.hub.send_message(NewMessage(to="parrot", text=f"note {number}."))
    async with control_room() as me:
        await me.press("F")
        me.type("note")
        await me.see("30+ found", "note 34.")
        await me.press(*["down"] * 29)
        await me.see("35 found")
        assert "note 5." in me.selected


async def test_a_failed_search_gives_its_whole_reason(control_room, monkeypatch):
    async def unreachable(hub, query):
        raise AnetError(Reason.HUB_UNREACHABLE, "The hub does not answer. " * 4 + "Check it.")

    monkeypatch.setattr(HubClient, "search", unreachable)
    async with control_room() as me:
        await me.press("F", "x")
        await me.see("The search failed.", "Check it.")


async def test_the_command(anet, client, echo, send):
    for number in range(3):
        task = await send("parrot", f"Look at \x1b[31m src/auth.py, take {number}", wait=True)

    def search(*arguments):
        return asyncio.to_thread(anet.run, "search", *arguments)

    done = await search("auth.py", "look", "--limit", "2")
    _, newest, _ = done.out.splitlines()
    assert newest.startswith(task.id[:8]) and newest.endswith("src/auth.py, take 2")
    assert "\x1b" not in done.out and "raise --limit" in done.err
    assert (await search("auth", "--kind", "message", "--json")).out.strip() == "[]"
    assert "Nothing" in (await search("absent")).err
    assert "no word" in (await search("?")).err
