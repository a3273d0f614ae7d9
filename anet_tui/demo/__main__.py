"""The process that builds the demo, keeps it busy and takes it down.

Its stdin is a pipe from the control room, which the kernel closes however that ends.
"""

import asyncio
import contextlib
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from anet_tui.daemon.launcher import stop_daemon
from anet_tui.demo.story import DemoFolders, begin, keep_busy
from hub.protocol.errors import AnetError, Reason


def _report(body: dict[str, object]) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(body).encode() + b"\n")


async def _play(places: DemoFolders) -> None:
    try:
        async with begin(places) as you:
            _report({"ok": True, "home": str(places.yours.path), "project": str(places.project)})
            await keep_busy(you)
    except AnetError as error:
        logs = (home.log_file for home in (places.yours, places.guests))
        last = [log.read_text("utf-8").splitlines()[-1:] for log in logs if log.exists()]
        if error.reason is Reason.INTERNAL and any(last):  # It points to a log that is about to go.
            said = "".join(last[-1])
            error = AnetError(error.reason, f"A daemon of the demo failed, saying: {said}")
        _report(error.to_json())


async def _play_while_watched(places: DemoFolders) -> None:
    loop, playing = asyncio.get_running_loop(), asyncio.create_task(_play(places))

    def end() -> None:
        loop.remove_reader(sys.stdin)
        playing.cancel()

    loop.add_reader(sys.stdin, end)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, end)
    with contextlib.suppress(asyncio.CancelledError):
        await playing


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="anet-demo-") as folder:
        places = DemoFolders(Path(folder).resolve())
        try:
            # This also waits for a daemon that is still starting, which could else be missed.
            asyncio.run(_play_while_watched(places))
        finally:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            for home in (places.guests, places.yours):
                stop_daemon(home)


if __name__ == "__main__":
    main()
