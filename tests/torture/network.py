"""The hubs, two daemons behind bad roads, and their nodes, set up as a person would."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

from tests.torture import plan, records
from tests.torture.processes import SOURCE, Machine
from tests.torture.proxy import Road
from tests.torture.wire import Server

_PLENTY = 1_000_000
_QUOTAS = ("per-caller-per-min", "per-caller-per-day", "per-caller-inflight", "global-per-min")


class Network:
    def __init__(self, folder, seed, database_url=None):
        self.folder = folder
        env = {"ANET_DATABASE_URL": database_url} if database_url else {}
        names = ["hub", "hub-2"] if database_url else ["hub"]
        # A new port each time: another program may take the old one while a hub is dead.
        self.hubs = {name: Machine(name, folder, "--port=0", **env) for name in names}
        self.daemons = {name: Machine(name, folder) for name in plan.DAEMONS}
        self.machines = self.hubs | self.daemons
        self.roads = {
            name: Road(self._hub_ports, f"{name} {seed}") for name in (*plan.DAEMONS, "senders")
        }
        self.nodes = {}
        """The machine of each."""

    @contextlib.asynccontextmanager
    async def running(self):
        (self.folder / "work").mkdir()
        async with contextlib.AsyncExitStack() as stack:
            for road in self.roads.values():
                await stack.enter_async_context(road.open())
            for machine in self.machines.values():
                stack.push_async_callback(machine.kill)
            for hub in self.hubs.values():
                await hub.start()
            await self.add_worker("worker-hub", self.hubs["hub"])
            yield self

    async def add_daemons(self):
        await asyncio.gather(*map(self._add_daemon, plan.DAEMONS))
        await asyncio.gather(*map(self._fund_boss, plan.DAEMONS))
        sockets = {name: str(daemon.home.socket) for name, daemon in self.daemons.items()}
        doors = {"port": self.roads["senders"].port, "token": self._token, "sockets": sockets}
        self.folder.save("doors", doors)

    async def add_worker(self, node, machine):
        script = Path(__file__).with_name("worker.sh")
        program = ["sh", script, node, self.folder / "runs", plan.SLOTS]
        await self._add_node(node, machine, program)
        if price := plan.PRICES.get(node):
            quotas = [f"--{quota}={_PLENTY}" for quota in _QUOTAS]
            await machine.anet(
                "skill", "add", node, "work", f"--price={price}", *quotas, "--yes", "--", *program
            )

    def direct(self):
        """The first hub, by a good road."""
        return Server(self.hubs["hub"].port, self._token)

    async def ask(self, method, path, body=None):
        return await asyncio.to_thread(self.direct().ask, method, path, body)

    @property
    def _token(self):
        return self.hubs["hub"].config["token"]

    def _hub_ports(self):
        return [hub.port for hub in self.hubs.values() if hub.port]

    async def _add_node(self, node, machine, program, *options):
        options = ["--runtime=command", f"--concurrency={plan.SLOTS}", *options]
        await machine.anet("node", "create", node, *options, "--", *program)
        self.nodes[node] = machine

    async def _add_daemon(self, name):
        daemon, port = self.daemons[name], self.roads[name].port
        account = {key: self.hubs["hub"].config[key] for key in ("token", "network_id")}
        daemon.home.create()
        daemon.home.config_file.touch(0o600)
        daemon.home.config_file.write_text(
            json.dumps(account | {"hub": f"http://127.0.0.1:{port}"})
        )
        await daemon.start()
        await self.add_worker(f"worker-{name}", daemon)
        boss = [sys.executable, "-S", "-m", "tests.torture.boss", f"boss-{name}", _seller(name)]
        files = [self.folder / "runs", self.folder / "told"]
        source = f"--env=PYTHONPATH={SOURCE}"
        await self._add_node(f"boss-{name}", daemon, [*boss, port, *files], source)

    async def _fund_boss(self, name):
        daemon, boss = self.daemons[name], f"boss-{name}"
        payee = await self.ask("GET", f"/v1/nodes/find?node={_seller(name)}")
        limits = [f"{limit}={_PLENTY}" for limit in ("auto_max", "explicit_max", "daily_max")]
        await daemon.anet("--id", boss, "payments", "set", *limits, "--yes")
        await daemon.anet("--id", boss, "payees", "add", payee["aid"], "--yes")
        grant = {"node": boss, "amount": _PLENTY}
        await self.ask("POST", "/v1/ledger/grants", grant | {"reference": boss})
        records.write(self.folder / "told", what="granted", label=boss, **grant)


def _seller(name):
    """The worker on the other machine."""
    return next(f"worker-{other}" for other in plan.DAEMONS if other != name)
