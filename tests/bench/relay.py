"""What the relay costs in time and memory, with TLS. Run: python -m tests.bench.relay"""

import asyncio
import contextlib
import os
import resource
import secrets

import psutil

from anet_tui.daemon.certificates import own_tls
from anet_tui.settings import ServerConfig
from hub.client.sockets.line_socket import LineSocket
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.address import AgentAddress, RelayAddress
from hub.protocol.limits import RESULT_BYTES
from node.gateway.client.remote import Remote
from node.gateway.uplink import Uplink
from tests.bench.measure import medians, report_ratio, throwaway_anet

GATEWAYS = 1_000
ROUNDS = 9


async def read_answer(remote, token):
    pieces = []
    await remote.sign_in(token)
    await remote.prompt("go", pieces.append, lambda: None)
    assert sum(map(len, pieces)) == RESULT_BYTES


async def encrypted(address, token):
    async with Remote.open(address, address.key_id, None) as remote:
        await read_answer(remote, token)


async def plain(address, token):
    socket = await LineSocket.dial(address.host, address.port, False, frames.ANSWER_BYTES)
    with contextlib.closing(socket):
        await read_answer(Remote(address, socket), token)


def streaming(anet, relay):
    program = f"yes 'A line of an answer, of a usual length.' | head -c {RESULT_BYTES}"
    anet("node", "create", "big", "--runtime", "command", "--", "sh", "-c", program)
    status = anet.json("gateway", "start", "--port", 0, "--relay", relay)
    token = anet.json("auth", "-n", "bench")["token"]
    direct, relayed = (
        AgentAddress.parse(status[key]).of("big") for key in ("direct_address", "address")
    )
    sides = [(encrypted, relayed), (plain, direct)]
    ours, baseline = medians(
        [lambda way=way, to=to: asyncio.run(way(to, token)) for way, to in sides], ROUNDS
    )
    report_ratio("4 MiB through the encrypted relay, against direct and plain", ours, baseline, 2)


async def idle(process, relay):
    before, tasks = process.memory_info().rss, []
    for _ in range(GATEWAYS):
        uplink = Uplink(relay, None, secrets.token_bytes(32), None, lambda: None)
        tasks.append(asyncio.create_task(uplink.keep_up()))
        await uplink.tried.wait()
        assert uplink.connected, uplink.problem
    each = (process.memory_info().rss - before) / GATEWAYS / 1000
    verdict = "met" if each < 100 else "MISSED"
    print(f"{GATEWAYS} idle gateways: {each:.0f} KB each (target under 100 KB, {verdict})")


def main():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * GATEWAYS), hard))
    with throwaway_anet() as anet:
        anet.home.server.mkdir(parents=True)
        tls = own_tls(anet.home, ServerConfig(tls=True, port=0))
        os.environ["SSL_CERT_FILE"] = anet.env["SSL_CERT_FILE"] = str(tls.certificate_file)
        files = ("--tls-cert", tls.certificate_file, "--tls-key", tls.key_file)
        with anet.start("relay", "--domain", "127.0.0.1", "--port", 0, *files) as relay:
            try:
                address = relay.stdout.readline().strip()
                asyncio.run(idle(psutil.Process(relay.pid), RelayAddress.parse(address)))
                anet.up()
                streaming(anet, address)
            finally:
                relay.terminate()


if __name__ == "__main__":
    main()
