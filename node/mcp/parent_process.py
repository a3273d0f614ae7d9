"""Detect whether `anet mcp` was started by a node's agent, which may not use it.

Agents pass few variables to their MCP servers, so this inspects the parent processes.
"""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

import psutil

from hub.protocol.errors import AnetError, Reason
from node.processes.tree import MARK_VARIABLE

_HELD_ABOVE_AGENTS = {"daemon.lock", "attached.lock"}
"""By another home's daemon, and by `anet attach`."""


def not_for_agents() -> AnetError:
    return AnetError(
        Reason.PERMISSION_DENIED,
        "An agent that anet runs may not act as a node through `anet mcp`; "
        "it hands on work with the hub's tools, or `anet send`.",
    )


def descends_from_agent(pid: int, agents: Collection[int]) -> bool:
    """Return whether `pid` runs under an agent. `agents` has this daemon's agents' root pids."""
    for process in _ancestors(pid):
        if process.pid in agents:
            return True
        with contextlib.suppress(psutil.Error, OSError):
            if MARK_VARIABLE in process.environ():
                return True
        with contextlib.suppress(psutil.Error, OSError):
            if any(_is_lock_of_anet(Path(file.path)) for file in process.open_files()):
                return True
    return False


def _is_lock_of_anet(file: Path) -> bool:
    """Return whether a lock file is anet's. Other programs have a daemon.lock too."""
    return file.name in _HELD_ABOVE_AGENTS and any(
        os.path.exists(file.with_name(name))  # noqa: PTH110 (Path's own raises on a closed folder)
        for name in ("nodes", "identity.json")
    )


def _ancestors(pid: int) -> Iterator[psutil.Process]:
    """Yield the process, its ancestors and their session leaders, which outlive a parent."""
    seen, waiting = {0, 1, os.getpid()}, [pid]
    while waiting:
        if (pid := waiting.pop()) not in seen:
            seen.add(pid)
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                yield process
                waiting += [process.ppid(), os.getsid(pid)]
