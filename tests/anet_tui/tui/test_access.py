import contextlib
import re

import pytest

from anet_tui.client.direct_hub import DirectHub
from anet_tui.settings import HomeConfig
from anet_tui.tui.input.access import REMOTE, VISITOR, Access, Need
from anet_tui.tui.input.actions import actions_of
from anet_tui.tui.remote import RemoteRoom
from anet_tui.tui.shell.keymap import places
from anet_tui.tui.shell.main_screen import MainScreen
from hub.protocol.accounts.models import NewUser


def test_only_these_actions_reach_the_hosts_files_or_programs():
    every = {each for kind in places(MainScreen).values() for each in actions_of(kind)}
    theirs = {each.id for each in every if Need.MACHINE in each.needs}
    assert theirs >= {"composer.open_editor", "list.open_pager", "ledger.export"}
    for access in (VISITOR, Access(readonly=True)):
        assert all(access.refusal(each.needs) for each in every if each.id in theirs)
    assert not REMOTE.refusal(Need.MACHINE | Need.WRITE)


async def test_a_read_only_room_looks_and_changes_nothing(control_room, client, gated, send):
    task = await send("slow", "goes on")
    async with control_room(access=Access(readonly=True)) as me:
        await me.see("read only", "▶ working", without=["x stop", "n new task"])
        for keys in ("x", "d", "n", "e", "3c", "v", ",", "5i"):
            await me.press("2", "escape", *keys)
            await me.see("! This control room is read-only.")
            assert me.app.screen is me.app.room
        await me.press("3", "enter")
        await me.see("Timeline", "begun: goes on")
        await me.press(":", *"cancel")
        await me.see("(c) This control room is read-only.")
    assert (await client.hub.task(task.id)).state == "running"


async def test_a_visitor_gets_nothing_of_the_host(control_room, client, home, echo):
    @contextlib.asynccontextmanager
    async def connect(room):
        yield client

    (home.path / "keys.toml").write_text('nodes.stop = "X"')
    before = set(home.path.iterdir())
    async with control_room(access=VISITOR, connect=connect) as me:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(client.daemon, "status", None)
            await me.see("x stop", without=["a add"])
            await me.press("a")
            await me.see("! That takes a daemon")
            for keys in (["v"], ["7", "tab", "x"], ["5", *"unsent", "ctrl+x"]):
                await me.press("3", "2", *keys)
                await me.see("! A browser has no use")
            await me.press("escape", "T", "7", "shift+tab")
            await me.see("not known here")
    assert set(home.path.iterdir()) == before


async def test_an_invite_needs_no_home(control_room, client, home, echo):
    config = HomeConfig.read(home)
    visit = RemoteRoom(DirectHub(await client.daemon.hub_url(), config.token))
    async with control_room((200, 30), None, access=REMOTE, connect=visit.connect) as me:
        await me.press("9")
        await me.see("admin (you)")
        await me.press("n", *"new member", "enter")
        await me.see("Invite a new member")
        await me.press("enter")
        await me.see("The invite is ready", "No other machine can reach this address")
        url, code = re.search(r"anet join (\S+) (\S+)", me.screen).groups()
    assert url == await client.daemon.hub_url()
    user = NewUser(username="vera", password="tram-velvet-9-oak", invite_code=code)
    await client.hub.accounts.register(user)
    members = await client.hub.accounts.members((await client.hub.whoami()).network_id)
    assert {member.username: member.role for member in members}["vera"] == "member"
