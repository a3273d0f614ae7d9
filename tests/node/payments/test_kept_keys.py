"""Deleting a node never destroys the only key to credit that the hub could not check."""

import json
import shutil

import pytest

from anet_tui.settings import HomeConfig
from node.control.models import RedeemOrder
from node.home import Home
from tests.support.machines import Machine
from tests.support.payments import funds, grant


@pytest.fixture
async def machine(home):
    machine = await Machine(home, port=0).start()
    yield machine
    await machine.stop()


def kept(home):
    return list((home.path / "kept-keys").glob("*/*"))


async def test_credit_on_an_earlier_hub_can_be_spent_after_the_node_is_deleted(machine, home):
    node = await machine.client.create_node(alias="rich", runtime="manual")
    await grant(machine.client.hub, "rich", 10)
    await machine.stop()
    own, other = HomeConfig.read(home), Machine(Home(home.path.with_name("other")), port=0)
    try:
        await other.start()
        HomeConfig.read(other.home).model_copy(update={"own_hub": None}).write(home)
        await machine.start()
        said = await machine.client.delete_node("rich")
        await machine.stop()
    finally:
        await other.stop()
    (folder,) = kept(home)
    assert str(folder) in said and not (home.nodes / "rich").exists()

    shutil.move(folder, home.nodes)
    own.write(home)
    await machine.start()
    assert machine.daemon.fleet.running("rich").notary.signer.aid == node.aid
    assert await funds(machine.client.hub, "rich") == (10, 0)
    await machine.client.daemon.market.redeem("rich", RedeemOrder(amount=10, reference="r"))
    assert "key is kept" in await machine.client.delete_node("rich")  # It has been on two hubs.


async def test_the_key_goes_if_its_only_hub_has_found_no_credit(machine, home):
    await machine.client.create_node(alias="poor", runtime="manual")
    await machine.daemon.fleet.reissue_token("poor")
    assert await machine.client.delete_node("poor") is None and kept(home) == []


@pytest.mark.parametrize("doubt", ["the hub no longer has it", "its earlier hubs are unknown"])
async def test_the_key_stays_if_nobody_could_check(machine, home, doubt):
    node = await machine.client.create_node(alias="n", runtime="manual")
    if doubt == "the hub no longer has it":
        await machine.client.hub.delete_node(node.id)
    else:
        await machine.stop()
        file = home.nodes / "n" / "token.json"
        stored = json.loads(file.read_text())
        file.write_text(json.dumps({name: stored[name] for name in stored if name != "only_hub"}))
        await machine.start()
    await machine.client.daemon.delete_node(node.aid)
    (folder,) = kept(home)
    assert (folder / "identity.json").stat().st_mode & 0o077 == 0
