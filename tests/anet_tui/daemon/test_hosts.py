"""What a daemon measures of its machine, and whose word on addresses it takes."""

import asyncio
import json
import socket

import httpx
import psutil
import pytest

from hub.protocol.accounts.models import AuditFilter
from tests.support.agents import python, started
from tests.support.machines import Machine

CHILD = "import signal; held = b'x' * 80 * 2**20; print('full', flush=True); signal.pause()"


async def test_servers_counts_an_agents_whole_process_tree(daemon, client, anet):
    parent = ["sh", "-c", '"$@"; true', "sh", *python(CHILD)]
    await client.create_node(alias="big", runtime="command", command=parent)
    await client.create_node(alias="quiet", runtime="echo")
    await started(client, "big")
    await daemon.telemetry.report()

    (server,) = json.loads(await asyncio.to_thread(anet, "servers", "--json"))
    big, quiet = server["agents"]
    assert (server["hostname"], server["cpu_cores"]) == (socket.gethostname(), psutil.cpu_count())
    assert server["mem_total_gb"] == round(psutil.virtual_memory().total / 2**30, 2)
    assert 80 < big["rss_bytes"] / 2**20 < 160 and big["uptime_seconds"] is not None
    assert (big["in_flight_count"], quiet["in_flight_count"], quiet["rss_bytes"]) == (1, 0, 0)
    shown = await asyncio.to_thread(anet, "servers", server["id"])
    assert "24h" in shown and "▶ working" in shown


@pytest.mark.parametrize(
    ("proxies", "recorded"),
    [([], "127.0.0.1"), (["127.0.0.2"], "127.0.0.1"), (["127.0.0.0/30"], "127.9.9.9")],
)
async def test_a_forwarded_address_counts_only_from_a_configured_proxy(
    home, monkeypatch, proxies, recorded
):
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", "*")  # Uvicorn's own switch must not count.
    hub = await Machine(home, port=0, trusted_proxies=proxies).start()
    try:
        async with httpx.AsyncClient(trust_env=False) as http:
            await http.post(
                f"{hub.daemon.hub.url}/api/auth/login",
                json={"username": "admin", "password": "wrong"},
                headers={"X-Forwarded-For": "127.8.8.8, 127.9.9.9"},
            )
        page = await hub.client.hub.accounts.audit_log(AuditFilter(action="login_failed"))
        assert [row.ip for row in page.logs] == [recorded]
    finally:
        await hub.stop()
