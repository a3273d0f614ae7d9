"""All that the checker may read. None of it comes from a database or a journal."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.torture import records


@dataclass
class Evidence:
    told: list[dict]
    """What senders and delegating agents asked for, and were answered."""
    runs: list[dict]
    """What each agent wrote down as it started."""
    moves: list[dict] | None
    """What the event stream said, if it was watched."""
    tasks: dict[str, dict]
    """From the hub's API at the end, by id."""
    ledgers: dict[str, dict]
    """Likewise, by node."""
    chains: dict[str, dict]
    """From `anet audit --export`, by node."""
    unsent: set[str]
    """The names of the files that nodes keep because no hub has taken them."""

    @classmethod
    def read(cls, folder):
        ending = folder.load("ending")
        return cls(
            told=records.read(folder / "told"),
            runs=records.read(folder / "runs"),
            moves=records.read(folder / "moves") if (folder / "moves").exists() else None,
            tasks={task["id"]: task for task in ending["tasks"]},
            ledgers=ending["ledgers"],
            chains={node: _chain(folder / "chains" / node) for node in ending["ledgers"]},
            unsent={path.name for path in folder.path.glob("*/work/.files/*/unsent/*/files*/*")},
        )


def _chain(export):
    return {
        "entries": [json.loads(line) for line in (export / "chain.jsonl").read_text().splitlines()],
        "keys": json.loads((export / "kel.json").read_text()),
        "head": json.loads((export / "head.json").read_text()),
    }


async def take_down_ending(network):
    """Ask the hub and the nodes how things stand, and save their answers."""
    folder = network.folder
    exports = [
        machine.anet("--id", node, "audit", "--export", folder / "chains" / node)
        for node, machine in network.nodes.items()
    ]
    asking = asyncio.to_thread(_ending, network.direct(), network.nodes)
    ending, *_ = await asyncio.gather(asking, *exports)
    folder.save("ending", ending)
    return ending


def _ending(hub, nodes):
    ids = [task["id"] for task in _all(hub, "/v1/tasks?limit=500", "tasks")["tasks"]]
    with ThreadPoolExecutor(4) as pool:
        tasks = list(pool.map(lambda task_id: hub.ask("GET", f"/v1/tasks/{task_id}"), ids))
    ledgers = {node: _all(hub, f"/v1/ledger?node={node}&limit=500", "entries") for node in nodes}
    return {"tasks": tasks, "ledgers": ledgers}


def _all(hub, path, rows):
    first = page = hub.ask("GET", path)
    while page["next_cursor"]:
        page = hub.ask("GET", f"{path}&cursor={page['next_cursor']}")
        first[rows] += page[rows]
    return first
