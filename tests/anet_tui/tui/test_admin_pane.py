import re
import subprocess
import time
from dataclasses import replace

import pytest

from anet_tui.settings import HomeConfig
from anet_tui.tui.dialogs.secret import continued
from anet_tui.tui.panes.admin.audit import AuditView
from hub.client.hub_client import HubClient
from hub.protocol.accounts.models import NewInvite, NewNetwork, NewToken
from hub.protocol.errors import AnetError
from hub.protocol.tasks.models import TaskFilter
from tests.support.waiting import eventually


async def test_the_owner_changes_a_role_and_removes_a_member(control_room, client, newcomer):
    async with control_room(pane="9") as me:
        await me.see("admin (you)")
        await me.press("d")
        await me.see("A network keeps its owner.")
        bob = await newcomer("bob")
        await me.see("bob")
        await me.press("j", "r", "down", "enter")
        await me.see("bob is now viewer.", "viewer: watches")
        assert (await bob.hub.whoami()).role == "viewer"
        await me.press("d")
        await me.see("Remove bob?", "▌Cancel")
        await me.press("down", "enter")
        await me.see("Removed bob.", without=["viewer"])


@pytest.mark.slow
async def test_the_pane_follows_ones_role_to_the_way_out(control_room, client, newcomer):
    bob = await newcomer("bob", "viewer")
    who = await bob.hub.whoami()
    await bob.hub.accounts.create_network(NewNetwork(name="bobs-own"))
    async with control_room(home=bob.home) as me:
        await me.see("read only", "This network has no nodes.")
        await me.press("9")
        await me.see("Only admins can see the members; your role is viewer.", without=["✗"])
        await client.hub.accounts.set_role(who.network_id, who.user_id, "admin")
        await me.see("bob (you)", without=["read only", "Disconnected"])
        await client.hub.accounts.remove_member(who.network_id, who.user_id)
        await me.see("You are not in this network any more.")
        await me.press("N", "/", *"bobs-own", "enter")
        await me.see("Network   bobs-own")
        await me.press("enter")
        await me.see("anet · bobs-own", "Add your first agent", without=["any more"])


async def test_an_invites_line_works_and_an_invite_can_be_withdrawn(control_room, client):
    async with control_room() as me:
        await me.press("9", "tab", "n", "enter", "enter")
        await me.see("anet join http://127.0.0.1", "listens on this machine only", without=["│"])
        await me.press("y")
        assert me.app.clipboard in me.screen
        await client.hub.accounts.add_machine(me.app.clipboard.split()[3], "other")
        await me.press("escape", "n", *"viewer", "enter", "x", "enter")
        await me.see("✗ Invalid input (max_uses")
        await me.press("backspace", "3", "enter")
        await me.see("Whoever runs this joins as viewer.")
        await me.press("escape")
        await me.see("0 of 3", without=["inv_"])
        await me.press("d", "down", "enter")
        await me.see("No invite is open.")


@pytest.mark.parametrize("width", [20, 47, 80])
def test_a_wrapped_line_is_the_same_command_to_a_shell(width):
    words = ["https://hub.example:9200", "mch_" + "5f" * 16, "--fingerprint", "c0de" * 16]
    shown = continued(" ".join(["echo", *words]), width)
    assert {len(row) for row in shown.splitlines()[:-1]} == {width}
    assert subprocess.check_output(["/bin/sh", "-c", shown], text=True).split() == words


async def test_a_token_is_shown_once_and_revoked(control_room, client):
    async with control_room() as me:
        await me.press("9", "tab", "tab", "n", "enter", *"nightly", "enter")
        await me.see("The token nightly is ready", "atok_")
        secret = re.search(r"atok_\w+", me.screen)[0]
        script = HubClient(replace(client.hub.connection, token=secret))
        assert (await script.whoami()).username == "admin"
        await me.press("escape", "/", *"nightly", "enter")
        await me.see("Token     nightly", without=[secret])
        await me.press("d", "down", "enter")
        await me.see("Nothing matches /nightly")
    with pytest.raises(AnetError, match="revoked"):
        await script.whoami()


@pytest.mark.slow
async def test_a_signed_out_home_says_so_and_resumes(control_room, client, home, echo):
    _, spare = await client.hub.accounts.create_token(NewToken())
    async with control_room() as me:
        await client.hub.accounts.logout()
        await me.see("Signed out", "anet login")
    async with control_room(landmark="Signed out") as me:
        for key in "9s":
            await me.press(key)
            await me.see("Nothing can be shown", without=["Loading", "connecting"])
        await me.press("escape", "2")
        HomeConfig.update(home, token=spare)
        await me.see("parrot", without=["Signed out"])


async def test_the_audit_log_pages_and_its_filter_reads_past_the_page(
    control_room, client, monkeypatch
):
    monkeypatch.setattr(AuditView, "PAGE_ROWS", 3)
    for number in range(7):
        await client.hub.accounts.create_token(NewToken(name=f"job-{number}"))
    async with control_room() as me:
        await me.press("9", "left", "left", "left", "left")
        await me.see("job-6", "page 1", without=["job-3"])
        await me.press("]")
        await me.see("job-3", "page 2", without=["job-6"])
        await me.press("[")
        await me.see("job-6")
        me.type("/token job-0")
        await me.see("What      job-0", without=["job-6"])


@pytest.mark.slow
async def test_switching_network_leaves_nothing_of_the_last(control_room, client, home, echo, send):
    await send("parrot", "old business", wait=True)
    async with control_room() as me:
        await me.press("3", "5", *"unsent", "escape", "N", "n", *"lab", "enter")
        await me.see("Created lab", "lab  ")
        await me.press("j", "enter")
        await me.see("anet · lab · no nodes", "Add your first agent")
        await client.reconnect()
        await client.create_node(alias="owl", runtime="echo")
        await send("owl", "new business", wait=True)
        await me.press("3")
        await me.see("new business", without=["old business"])
        await me.press("5")
        await me.see("Write to owl", without=["parrot", "unsent"])
        await me.press("escape", "N")
        await me.see("● current")
        await me.press("g", "enter")
        await me.see("anet · default", "parrot")
        await me.press("5")
        await me.see("unsent", "old business", without=["owl"])


async def test_joining_a_network_by_its_code(control_room, newcomer):
    bob = await newcomer("bob")
    network_id = await bob.hub.accounts.create_network(NewNetwork(name="bobs-own"))
    code = await bob.hub.accounts.create_invite(network_id, NewInvite(role="viewer"))
    async with control_room() as me:
        await me.press("N", "c", "x", "enter")
        await me.see("✗ That is no invite")
        await me.press("backspace")
        me.type(code)
        await me.press("enter")
        await me.see("anet · bobs-own · read only", without=["Join a network"])


async def test_the_hubs_admin_prunes_after_seeing_how_much_goes(control_room, client, echo, send):
    ended = (await send("parrot", "old business", wait=True)).ended_at.timestamp()
    await eventually(lambda: time.time() > ended + 1)
    async with control_room() as me:
        await me.press("N", "X", "ctrl+u", *"1s", "enter")
        await me.see("Prune?", "Remove 1 task for good")
        assert (await client.hub.tasks(TaskFilter())).tasks
        await me.press("down", "enter")
        await me.see("Removed 1 task and 0 files.")
    assert not (await client.hub.tasks(TaskFilter())).tasks
