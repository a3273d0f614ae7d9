"""Telling whether `anet mcp` was started by a node's agent, and so must not be served.

Agents start their MCP servers with only a few variables, so its own environment says little.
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
    """For the daemon, whose own `agents` are given by their root processes."""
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
    """Other programs have a daemon.lock too."""
    return file.name in _HELD_ABOVE_AGENTS and any(
        os.path.exists(file.with_name(name))  # noqa: PTH110 (Path's own raises on a closed folder)
        for name in ("nodes", "identity.json")
    )


def _ancestors(pid: int) -> Iterator[psutil.Process]:
    """The process, its parents and their sessions' leaders, which outlast a parent's exit."""
    seen, waiting = {0, 1, os.getpid()}, [pid]
    while waiting:
        if (pid := waiting.pop()) not in seen:
            seen.add(pid)
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                yield process
                waiting += [process.ppid(), os.getsid(pid)]
