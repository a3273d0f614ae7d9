"""A damaged, lost or newer database is left alone. tests/release/ opens the released ones."""

import contextlib

import pytest

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from tests.support.agents import answer
from tests.support.hub import refused


@contextlib.asynccontextmanager
async def running(home):
    async with Daemon.open(home, port=0), Client.open(home) as client:
        yield client


HARMS = {
    "newer anet": lambda data: data[:60] + (99).to_bytes(4) + data[64:],
    "damaged": lambda data: data[:-4096] + b"\xff" * 4096,
    "malformed": lambda data: data[: len(data) // 2],
    "not a database": lambda data: b"\0" * 100 + data[100:],
}


@pytest.mark.parametrize("saying", HARMS)
async def test_a_bad_journal_stops_its_node_and_a_bad_hub_the_daemon(home, project, saying):
    async with running(home) as client:
        for alias in ("harmed", "well"):
            await client.create_node(alias=alias, runtime="echo", cwd=project)

    def harm(path):
        path.write_bytes(harmed := HARMS[saying](path.read_bytes()))
        return lambda: path.read_bytes() == harmed

    untouched = harm(home.nodes / "harmed" / "journal.db")
    async with running(home) as client:
        harmed, _ = (await client.daemon.status())["nodes"]
        assert saying in harmed["detail"] and "journal.db" in harmed["detail"]
        assert (await answer(client, "well")).state == "completed"
    assert untouched()

    untouched = harm(home.server / "hub.db")
    with refused("storage_failed", saying):
        async with running(home):
            pass
    assert untouched()


@pytest.mark.parametrize("saying", ["empty", "missing"])
def test_a_hub_whose_file_is_lost_is_replaced_only_on_request(anet, tmp_path, saying):
    anet.up()
    anet("node", "create", "echo", "--runtime", "echo")
    (node,) = anet.json("node", "ls")
    anet("down")
    (file := anet.home.server / "hub.db").unlink()
    if saying == "empty":
        file.touch(0o600)
    assert f"hub.db is {saying}" in anet.refusal("up")
    assert f"hub.db is {saying}" in anet.refusal("backup", tmp_path)
    assert f"hub.db is {saying}" in anet.run("doctor").out

    anet("up", "--switch")
    assert anet.json("send", "echo", "anew", "--wait")["node_aid"] == node["aid"]


def test_the_doctor_finds_a_damaged_hub_and_leaves_it_untouched(anet):
    anet.up()
    anet("down")
    assert "damaged" not in anet.run("doctor").out
    file = anet.home.server / "hub.db"
    file.write_bytes(cut := file.read_bytes()[:20_000])
    assert "is damaged" in anet.run("doctor").out and file.read_bytes() == cut
