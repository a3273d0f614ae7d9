import pytest

from hub.client.hub_client import HubClient
from hub.protocol.messages import NewMessage
from hub.protocol.servers import HostReport, HostSample
from tests.support.waiting import eventually


def report(client, hostname, **readings):
    return client.hub.report_host(HostReport(host=HostSample(hostname=hostname, **readings)))


async def test_dozens_of_hosts_come_worst_first_and_are_pushed(control_room, client, echo):
    for number in range(30):
        await report(client, f"zz-{number:02}", disk_total_gb=100, disk_avail_gb=50)
    await report(client, "!full", disk_total_gb=100, disk_avail_gb=0.5)
    async with control_room() as me:
        await me.press("5", "ctrl+s")
        await me.see("▌✗ red     !full", "0.5 GB of disk is free", "█  100% of 100.0 GB")
        await me.press("G")
        await me.see("─ zz-29 · admin", "▅  50% of 100.0 GB", without=["!full"])
        await report(client, "zz-29", cpu_load_1min=7, cpu_cores=10)
        await me.see("▌▲ yellow  zz-29", "CPU load is 70%")
        await me.press("s")
        await me.see("Write to parrot", without=["HEALTH"])


async def test_a_silent_host_is_marked_stale(control_room, client, monkeypatch):
    await report(client, "!quiet")
    monkeypatch.setattr("hub.services.servers.STALE_SECONDS", -1)
    async with control_room() as me:
        await me.press("s")
        await me.see("!quiet", "stale ", "No report for over")


async def test_only_ones_own_agents_stop_and_start(control_room, client, echo, newcomer):
    bob = await newcomer("bob")
    await bob.create_node(alias="bobs", runtime="echo")
    for person in (client, bob):
        await report(person, echo.host)
    hosts = {server.owner: server.id for server in await client.hub.servers()}
    async with control_room() as me:
        await me.press("s")
        await me.see("2 hosts")
        me.app.screen.hosts.select(hosts["bob"])
        await me.press("tab", "x")
        await me.see("bobs", "! Only its owner, bob, can stop this node.", without=["x stop"])
        me.app.screen.hosts.select(hosts["admin"])
        await me.see("x stop")
        await me.press("x")
        await me.see("■ stopped  parrot", "u start")
        await me.press("u")
        await me.see("● idle     parrot", "Started parrot.", "r restart")
        await me.press("r")
        await me.see("Restarted parrot.")


async def test_reports_cost_nothing_while_it_is_closed(control_room, client, echo, monkeypatch):
    asked = []

    def spy(name):
        real = getattr(HubClient, name)
        monkeypatch.setattr(HubClient, name, lambda *args: asked.append(name) or real(*args))

    async with control_room() as me:
        await me.press("s")
        await me.see("HEALTH")
        await me.press("escape", "4")
        await me.see("No messages yet")
        for name in ("servers", "server_health", "nodes"):
            spy(name)
        await report(client, "other")
        await client.hub.send_message(NewMessage(to="parrot", text="after the report"))
        await me.see("after the report")
    assert asked == []


@pytest.mark.slow
@pytest.mark.parametrize(("level", "slides"), [("full", True), ("none", False)])
async def test_it_slides_in_unless_animations_are_off(control_room, monkeypatch, level, slides):
    monkeypatch.setattr("anet_tui.tui.panes.servers.drawer._SLIDE_SECONDS", 60)
    async with control_room() as me:
        me.app.animation_level = level
        await me.press("s")
        await eventually(lambda: me.app.screen is not me.app.room)
        drawer = await eventually(lambda: me.app.screen.query("#drawer"))
        await eventually(lambda: drawer.first().region.width)
        assert (drawer.first().region.right > 80) == slides
        await me.app.screen.stop_animation("tucked_away")
        await me.see("HEALTH", "esc close")
