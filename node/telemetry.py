"""Measure the resource use of this machine and its agents, and report it to the hub."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import psutil

from hub.protocol.errors import AnetError, Reason
from hub.protocol.servers import HostReport, HostSample, ProcessSample
from node.fleet import Fleet
from node.local_address import outward_address

_GB = 2**30


def sample_host(folders: Iterable[Path]) -> HostSample:
    """Measure CPU, memory, and the disk with the least free space among `folders`."""
    memory = psutil.virtual_memory()
    readings = {
        "mem_total_gb": memory.total,
        "mem_used_gb": memory.total - memory.available,
        "mem_avail_gb": memory.available,
    }
    disks = []
    for folder in folders:
        with contextlib.suppress(OSError):
            disks.append(psutil.disk_usage(str(folder)))
    if disks:
        disk = min(disks, key=lambda usage: usage.free)
        readings |= {
            "disk_total_gb": disk.total,
            "disk_used_gb": disk.used,
            "disk_avail_gb": disk.free,
        }
    return HostSample.model_validate(
        {name: round(size / _GB, 2) for name, size in readings.items()}
        | {"hostname": socket.gethostname(), "ip": outward_address()}
        | {"cpu_load_1min": round(psutil.getloadavg()[0], 2), "cpu_cores": psutil.cpu_count()}
    )


class ProcessMeter:
    """Measures agents' memory and CPU. CPU is averaged since the last sample or process start."""

    def __init__(self) -> None:
        self._last: dict[psutil.Process, tuple[float, float]] = {}

    def sample(self, roots: Mapping[str, list[int]]) -> dict[str, ProcessSample]:
        before, self._last = self._last, {}
        return {node_id: self._tree(pids, before) for node_id, pids in roots.items()}

    def _tree(
        self, pids: list[int], before: Mapping[psutil.Process, tuple[float, float]]
    ) -> ProcessSample:
        processes = []
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(pid)
                processes += [root, *root.children(recursive=True)]
        now, rss, cpu, starts = time.time(), 0, 0.0, []
        for process in processes:
            with contextlib.suppress(psutil.Error), process.oneshot():
                busy, started = sum(process.cpu_times()[:2]), process.create_time()
                then, busy_then = before.get(process, (started, 0.0))
                self._last[process] = now, busy
                rss += process.memory_info().rss
                cpu += 100 * (busy - busy_then) / max(now - then, 1)
                starts.append(started)
        uptime = round(max(now - min(starts), 0)) if starts else None
        return ProcessSample(rss_bytes=rss, cpu_pct=round(cpu, 1), uptime_seconds=uptime)


class Telemetry:
    def __init__(self, fleet: Fleet, home: Path) -> None:
        self._fleet = fleet
        self._home = home
        self._meter = ProcessMeter()

    async def report(self) -> None:
        """Send a sample to each network with a node here, or else to the current network."""
        up = [(m.credentials, m.node) for m in self._fleet.members if m.credentials and m.node]
        roots = {credentials.node_id: node.processes.pids() for credentials, node in up}
        folders = {self._home, *(node.config.workdir for _, node in up if node.config)}
        host = await asyncio.to_thread(sample_host, folders)
        samples = await asyncio.to_thread(self._meter.sample, roots)
        networks: set[str | None] = {credentials.network_id for credentials, _ in up}
        refusals = []
        for network_id in networks or {None}:
            agents = {c.node_id: samples[c.node_id] for c, _ in up if c.network_id == network_id}
            try:
                owner = self._fleet.hub.owner(network_id)
                await owner.report_host(HostReport(host=host, agents=agents))
            except AnetError as error:  # A network that is lost must not silence the others.
                if error.reason is not Reason.PERMISSION_DENIED:  # A viewer has none to report.
                    refusals.append(error)
        if refusals:
            raise refusals[0]
