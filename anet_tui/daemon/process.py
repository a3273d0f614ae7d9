"""The daemon as a process: its log, its limits and its signals."""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import signal
from collections.abc import Callable, Mapping

import uvloop

from anet_tui.agent_setup.old_guide import remove_old_guides
from anet_tui.daemon.daemon import VERSION, Daemon
from node.home import Home
from node.logs import LogFile

log = logging.getLogger(__name__)

_OPEN_FILES = 10_240  # Each node and each stream needs a few; macOS starts at 256 and stops here.


def run_daemon(
    home: Home, persistent: bool, listening: Mapping[str, object], on_ready: Callable[[str], None]
) -> None:
    """Run the daemon until a signal stops it. `on_ready` is called with the hub's address."""
    home.create()
    # The folder that it was started from may be deleted, or on a disk that is to be unmounted.
    os.environ["ANET_HOME"] = str(home.path)
    os.chdir("/")
    logging.basicConfig(level=logging.WARNING, handlers=[LogFile(home.log_file)])
    for ours in ("anet_tui", "channels", "hub", "node"):
        logging.getLogger(ours).setLevel(logging.INFO)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(ValueError):
            allowed = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    remove_old_guides(home)
    uvloop.run(_serve(home, persistent, listening, on_ready))


async def _serve(
    home: Home, persistent: bool, listening: Mapping[str, object], on_ready: Callable[[str], None]
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number is not signal.SIGHUP:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Daemon.open(home, persistent=persistent, **listening) as daemon:
        log.info("anet %s is up, with its hub at %s", VERSION, daemon.hub.url)
        # What is loaded by now stays, and a busy hub makes short-lived objects by the million.
        gc.freeze()
        gc.set_threshold(20_000)
        on_ready(daemon.hub.url)
        await stop.wait()
        log.info("Stopping")
    log.info("Stopped")
