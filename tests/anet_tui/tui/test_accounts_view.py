"""The Admin pane's view of accounts."""

import pytest

from tests.support.hub import refused


async def test_the_admin_limits_disables_and_deletes_an_account(control_room, client, newcomer):
    bob = await newcomer("bob")
    async with control_room() as me:
        await me.press("9", "left")
        await me.see("bob", "no limit", "2 GiB")
        await me.press("d")
        await me.see("A hub keeps its admin.")
        await me.press("j", "e", *"lots", "enter")
        await me.see("is no quota")
        await me.press("ctrl+u", *"5M", "enter")
        await me.see("of 5 MiB")
        await me.press("x")
        await me.see("Disable bob?")
        await me.press("down", "enter")
        await me.see("Disabled bob.", "disabled")
        with refused("account_disabled"):
            await bob.hub.whoami()
        await me.press("x")
        await me.see("Enable bob?")
        await me.press("down", "enter")
        await me.see("Enabled bob.", without=["disabled"])
        await me.press("d")
        await me.see("Delete bob?")
        await me.press("down", "enter")
        await me.see("Deleted bob.")
    assert len((await client.hub.accounts.all()).accounts) == 1


@pytest.mark.slow
async def test_changes_made_elsewhere_show_at_once(control_room, client, newcomer):
    await newcomer("bob")
    async with control_room() as me:
        await me.press("9", "left")
        await me.see("bob")
        await client.hub.accounts.set_quota("bob", 5 * 1024**2)
        await me.see("5 MiB")
        await client.hub.accounts.disable("bob")
        await me.see("disabled")
        await client.hub.accounts.enable("bob")
        await me.see("bob", without=["disabled"])


async def test_a_member_sees_their_own_storage_and_clears_their_uploads(control_room, newcomer):
    bob = await newcomer("bob")
    await bob.hub.attach("unused", bytes(3 * 1024**2))
    async with control_room(home=bob.home) as me:
        await me.press("9", "left")
        await me.see("3 MiB of 2 GiB")
        await me.press("x")
        await me.see("Only the hub's admin")
        await me.press("c")
        await me.see("Removed 1 unused upload.", without=["3 MiB"])
