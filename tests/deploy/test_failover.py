"""Two hubs and a machine that has joined them, as real daemons that are really killed."""

import asyncio
import contextlib
import os
import shutil
import signal

import pytest

from anet_tui.cli.tasks.wait import wait_for
from anet_tui.client.client import Client
from anet_tui.client.direct_hub import DirectHub
from anet_tui.daemon.certificates import own_tls
from anet_tui.daemon.lock import lock_holder
from anet_tui.settings import ServerConfig
from hub.client.tls import fingerprint
from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.tasks.models import TaskFilter
from node.home import Home
from tests.support.hub import refused, send
from tests.support.machines import join_words
from tests.support.nginx import balancer, free_port, require_nginx
from tests.support.postgres import Postgres
from tests.support.waiting import PATIENCE, eventually

# Its task names a file, for which it waits.
AGENT = 'gate=$(cat); echo "$gate" >>runs; echo begun; until [ -e "$gate" ]; do sleep 0.05; done'


pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]  # Each starts five daemons or so.


@pytest.fixture
def server(postgres):
    """Of its own, since it is restarted."""
    with Postgres.open(durable=False) as server:
        yield server


def start_hubs(machine, url, *options):
    hubs = [machine("one"), machine("two")]
    for anet in hubs:
        if "--tls" in options and anet is hubs[1]:
            anet.home.server.mkdir(parents=True)
            for file in hubs[0].home.server.glob("tls-*.pem"):
                shutil.copy(file, anet.home.server)
        anet("up", "--port", 0, *options, env={"ANET_DATABASE_URL": url})
    return hubs


def kill(anet):
    os.kill(lock_holder(anet.home), signal.SIGKILL)
    return eventually(lambda: lock_holder(anet.home) is None)


@contextlib.asynccontextmanager
async def watching(client):
    """Each task's states, as a control room is told them."""
    states = {}

    async def follow():
        async for event in client.follow():
            if isinstance(event, Event):
                connected.set()
                if event.task:
                    states.setdefault(event.task.id, []).append(event.task.state)

    connected, following = asyncio.Event(), asyncio.create_task(follow())
    try:
        await asyncio.wait_for(connected.wait(), PATIENCE)
        yield states
    finally:
        following.cancel()
        await asyncio.wait([following])


async def result(client, task):
    """As `anet send --wait` waits for it."""
    await wait_for(client, task, 2 * PATIENCE)
    ended = await client.hub.task(task.id)
    assert ended.state == "completed", ended.detail
    return ended.result


async def outlive_each(hubs, far, client):
    """A run that began before a hub was killed ends after it, once, and is seen to."""
    far("node", "create", "agent", "--runtime", "command", "--", "sh", "-c", AGENT)
    runs = far.cwd / "runs"
    runs.touch()
    async with watching(client) as states:
        for gate, victim in zip("ab", hubs, strict=True):
            task = await send(client.hub, "agent", gate)
            await eventually(lambda: gate in runs.read_text())  # noqa: B023
            async with contextlib.aclosing(client.hub.output(task.id)) as output:
                await asyncio.wait_for(anext(output), PATIENCE)
            await kill(victim)
            (far.cwd / gate).touch()
            assert (await result(client, task)).split() == ["begun"]
            await eventually(lambda: "completed" in states.get(task.id, []))  # noqa: B023
            if victim is hubs[0]:
                await asyncio.to_thread(victim, "up")
    assert runs.read_text().split() == ["a", "b"]


async def test_a_machine_with_both_addresses_outlives_either_hub(machine, database_url):
    hubs, far = start_hubs(machine, database_url, "--tls"), machine("far")
    both = ",".join(anet.config["hub"] for anet in hubs)
    far(*join_words(hubs[0], "--url", both))
    assert far.config["hub"] == both
    async with Client.open(far.home) as client:
        await outlive_each(hubs, far, client)

    script = {
        "ANET_HUB": ",".join(reversed(both.split(","))),  # The dead one first.
        "ANET_TOKEN": far.config["token"],
        "ANET_FINGERPRINT": fingerprint(far.config["certificate"]),
    }
    assert len(machine("script").json("task", "ls", env=script)) == 2


async def test_the_documented_nginx_carries_streams_and_outlives_either_hub(
    machine, database_url, tmp_path
):
    require_nginx()
    port, site = free_port(), Home(tmp_path / "nginx")
    site.server.mkdir(parents=True)
    tls, url = own_tls(site, ServerConfig(tls=True, port=port)), f"https://127.0.0.1:{port}"
    shutil.copy(tls.certificate_file, site.path / "hub.crt")
    shutil.copy(tls.key_file, site.path / "hub.key")
    hubs = start_hubs(machine, database_url, "--public-url", url, "--trusted-proxy", "127.0.0.1")
    async with balancer(site.path, port, [anet.config["hub"] for anet in hubs]):
        far = machine("far")
        far(*join_words(hubs[0]), "--fingerprint", fingerprint(tls.certificate))
        far("node", "create", "echo", "--runtime", "echo")
        async with Client.open(DirectHub(url, far.config["token"], tls.certificate)) as client:
            await client.hub.attach("largest", bytes(limits.FILE_BYTES))
            await outlive_each(hubs, far, client)
            await kill(hubs[0])
            with refused(Reason.HUB_UNREACHABLE, "HTTP 502"):
                await client.hub.nodes()
            await asyncio.to_thread(hubs[1], "up")
            assert await result(client, await resent(client, "back")) == "back"
    assert "?" not in (site.path / "anet.log").read_text()


async def resent(client, text):
    async def accepted():
        try:
            return await send(client.hub, "echo", text, message_id=text)
        except AnetError as error:
            assert error.transient, error

    return await eventually(accepted)


async def test_a_crash_of_the_database_loses_nothing_that_was_acknowledged(machine, server):
    hubs, far = start_hubs(machine, server.new_database()), machine("far")
    far(*join_words(hubs[0], "--url", ",".join(anet.config["hub"] for anet in hubs)))
    far("node", "create", "echo", "--runtime", "echo")
    async with Client.open(far.home) as client:
        tasks = {text: await resent(client, text) for text in "abcdefgh"}
        server.stop("immediate")
        with refused(Reason.STORAGE_FAILED) as caught:
            await send(client.hub, "echo", "meanwhile", message_id="meanwhile")
        assert (caught.value.transient, caught.value.http_status) == (True, 503)
        assert "--message-id" in far.run("send", "echo", "refused").err

        server.start()
        tasks["meanwhile"] = await resent(client, "meanwhile")
        assert {text: await result(client, task) for text, task in tasks.items()} == {
            text: text for text in tasks
        }
        stored = (await client.hub.tasks(TaskFilter())).tasks
        assert [task.attempt for task in stored] == [1] * len(tasks)
