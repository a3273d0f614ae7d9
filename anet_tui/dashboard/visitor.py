"""One visitor's control room. It is told where the hub is, and nothing of the host user's."""

import asyncio
import os
import signal
import sys
from dataclasses import replace

from anet_tui.app import ControlRoom
from anet_tui.direct import DirectHub
from anet_tui.remote import Visit
from anet_tui.room.access import VISITOR
from anet_tui.room.paste import keep_pastes_whole


async def _host(url: str, certificate: str, readonly: str) -> None:
    visit = Visit(DirectHub(url, certificate=certificate or None))
    app = ControlRoom(None, replace(VISITOR, readonly=bool(readonly)), visit.connect)
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, app.exit)
    watching = asyncio.create_task(_end_with(os.getppid(), visit))
    try:
        await app.run_async()
    finally:
        watching.cancel()
        await visit.sign_out()


async def _end_with(server: int, visit: Visit) -> None:
    """A server that is killed cannot say goodbye, and Textual would wait for ever."""
    while os.getppid() == server:
        await asyncio.sleep(1)
    await visit.sign_out()
    os._exit(1)


if __name__ == "__main__":
    keep_pastes_whole()
    asyncio.run(_host(*sys.argv[1:]))
