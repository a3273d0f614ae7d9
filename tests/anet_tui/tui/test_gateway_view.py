import pytest

from anet_tui.tui.input.access import Access
from hub.protocol.nodes.directory import Listing
from node.gateway.settings import NewClient


async def test_the_gateway_is_run_from_admin(control_room, client, echo):
    gateway = client.daemon.gateway
    await gateway.start(port=0)
    await gateway.stop()
    async with control_room(pane="9") as me:
        await me.press("shift+tab", "shift+tab")
        await me.see("■ off; u starts it", "Nobody is let in")
        await me.press("u")
        await me.see("● on", "agent://127.0.0.1")
        await me.press("p")
        await me.see("Pairing")
        await me.see((await gateway.status()).pairing.code)
        await me.press("n")
        me.type([*"ada-k", "tab", *"parrot", "enter"])
        await me.see("The token for ada-k is ready")
        await me.press("escape")
        await gateway.authorize(NewClient(name="bo"))
        await me.see("ada-k", "parrot", "bo ", "every node")
        await me.press("d", "down", "enter")
        await me.see("It is shut out.", without=["ada-k"])  # A random id can hold "ada".
        await me.press("x", "down", "enter")
        await me.see("■ off")
    status = await gateway.status()
    assert (status.on, [each.name for each in status.clients]) == (False, ["bo"])


async def test_a_wall_screen_keeps_the_pairing_code_to_itself(control_room, client):
    await client.daemon.gateway.start(port=0)
    pairing = await client.daemon.gateway.pair()
    async with control_room(pane="9", access=Access(readonly=True)) as me:
        await me.press("shift+tab", "shift+tab")
        await me.see("a code is out", without=[pairing.code])


async def test_a_nodes_address_comes_with_the_gateway(control_room, client, echo):
    async with control_room() as me:
        await me.see("parrot")
        await me.press("Y")
        await me.see("It has no address")
        status = await client.daemon.gateway.start(port=0)
        await me.see("agent://127.0.0.1")
        await me.press("Y")
        assert me.app.clipboard == status.address_of("parrot")
        await client.daemon.gateway.stop()
        await me.see(without=["agent://"])


@pytest.mark.slow
async def test_a_node_elsewhere_has_the_address_on_its_card(control_room, newcomer):
    mei = await newcomer("mei")
    await mei.create_node(alias="theirs", runtime="echo")
    status = await mei.daemon.gateway.start(port=0)
    await mei.daemon.change_listing("theirs", Listing(published=True))
    async with control_room() as me:
        await me.see("agent://127.0.0.1")
        await me.press("Y")
        assert me.app.clipboard == status.address_of("theirs")
