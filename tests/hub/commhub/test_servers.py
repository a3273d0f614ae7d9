import time
from types import SimpleNamespace

import pytest

from hub.services import servers
from hub.store import servers as hosts
from tests.hub.commhub.shapes import FLAT_PROCESS, HOST, PROCESS
from tests.hub.wire import has


@pytest.fixture
def now(monkeypatch):
    """The time of day that host readings see: half past an hour, until a test moves it."""
    now = SimpleNamespace(seconds=time.time() // 3600 * 3600 + 1800)
    for module in (servers, hosts):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: now.seconds))
    monkeypatch.setattr(servers, "earliest_now", lambda: now.seconds)
    return now


async def report(worker, **readings):
    await worker.report("idle", host={"hostname": "box", "ip": "10.0.0.7"} | readings)


async def test_alerts_begin_at_their_thresholds(admin, worker):
    for readings, level in [
        ({}, "green"),
        ({"cpu_load_1min": 99, "cpu_cores": 0}, "green"),
        ({"cpu_load_1min": 5.9, "cpu_cores": 10, "mem_avail_gb": 1, "disk_avail_gb": 5}, "green"),
        ({"cpu_load_1min": 6, "cpu_cores": 10}, "yellow"),
        ({"cpu_load_1min": 8, "cpu_cores": 10}, "red"),
        ({"mem_avail_gb": 0.5}, "yellow"),
        ({"mem_avail_gb": 0.49}, "red"),
        ({"disk_avail_gb": 1}, "yellow"),
        ({"disk_avail_gb": 0}, "red"),
    ]:
        await report(worker, **readings)
        health = has(await admin.get("/api/server/box/health"), alert_level=level)
        assert len(health["alerts"]) == (level != "green")


async def test_a_host_and_its_agents_by_name_or_address(admin, worker, database):
    await report(await admin.worker("v", agent="http-api"), cpu_load_1min=1, cpu_cores=4)
    await worker.report("working", hostname="box", agent="claude-code", task="t")
    (listed,) = await admin.get("/api/servers")
    has(listed, "mem_avail_gb mem_used_gb last_seen", hostname="box", ip="10.0.0.7", agent_count=2)
    health = has(await admin.get("/api/server/10.0.0.7/health"), "host ip", hostname="box")
    has(health["latest"], f"{HOST} last_seen", cpu_pct=25)
    database.execute("UPDATE nodes SET last_seen_at = last_seen_at - 301 WHERE alias = 'v'")
    v, w = has(await admin.get("/api/server/box/agents"), host="box", agent_count=2)["agents"]
    has(v, alias="v", runtime="http-api", health="stale")
    has(w, "model progress last_seen hostname ip", runtime="claude-code-cli", health="online")
    has(w, raw_agent="claude-code", status="working", task="t")
    has(w["telemetry"], f"{HOST} cpu_pct {FLAT_PROCESS}")
    has(w["process_telemetry"], PROCESS)
    for view in ("health", "agents"):
        has(await admin.expect(404, "GET", f"/api/server/x/{view}"), error="server not found")


async def test_history_holds_means_and_extremes_by_bucket(admin, worker, now):
    await report(worker, cpu_load_1min=4, cpu_cores=4)
    now.seconds += 600
    for load, free, used in [(1, 9, 2), (None, None, None), (2, 7, 3)]:
        sizes = {"mem_avail_gb": free, "disk_avail_gb": free, "disk_used_gb": used}
        await report(worker, cpu_load_1min=load, cpu_cores=4, mem_used_gb=used, **sizes)
    history = (await admin.get("/api/server/box/health"))["history"]
    counts = {span: [bucket["count"] for bucket in buckets] for span, buckets in history.items()}
    assert counts == {"5m": [3], "1h": [1, 3], "24h": [4]}
    bucket = has(history["5m"][0], cpu_pct=37.5, cpu_load_1min=1.5, mem_avail_gb=7, mem_used_gb=3)
    has(bucket, disk_avail_gb=7, disk_avail_min=7, disk_used_gb=3, disk_used_max=3)
    assert bucket["ts"].endswith(":40:00Z")


async def test_old_samples_and_then_silent_hosts_are_pruned(hub, admin, worker, now, database):
    await report(worker)
    now.seconds += 86_400 + 60
    await hub.services.servers.prune()
    assert database.select("SELECT count(*) FROM host_minutes") == [(0,)]
    has(await admin.get("/api/server/box/health"), alert_level="yellow")
    now.seconds += 6 * 86_400
    await hub.services.servers.prune()
    assert await admin.get("/api/servers") == []


async def test_a_node_with_bad_telemetry_still_gets_work(admin, worker):
    await admin.send("w")
    for bad in ("much", -1, 10**40, 1e308, float("nan"), float("inf"), [], {}, "\ud800"):
        numbers = dict.fromkeys(f"{HOST} {PROCESS} rss ip".split(), bad)
        for sample in (bad, numbers | {"hostname": "box"}):
            has(await worker.report("idle", host=sample, process_telemetry=sample), inbox_count=1)
        has(await admin.get("/api/server/box/health"), alert_level="green")


async def test_two_people_s_machines_may_share_a_name(admin, worker, person):
    bob = await person("bob", "member")
    await report(worker, disk_avail_gb=50)
    await report(await bob.worker("bobs"), disk_avail_gb=0)
    has(await admin.get("/api/server/box/health"), alert_level="green", agent_count=1)
    assert [host["disk_avail_gb"] for host in await admin.get("/api/servers")] == [0, 50]
