"""One visitor's control room. It has their token, and nothing of the host user's."""

import asyncio
import json
import os
import signal
import sys
from dataclasses import replace

from anet_tui.client.direct_hub import DirectHub, HubSession
from anet_tui.tui.app import ControlRoom
from anet_tui.tui.input.access import VISITOR
from anet_tui.tui.input.paste import PasteParser
from anet_tui.tui.remote import RemoteRoom
from anet_tui.tui.textual_internals import use_parser
from hub.support.background import spawn


async def _host(url: str, certificate: str, readonly: str, server: str) -> None:
    # Unbuffered, since all that follows this line is Textual's.
    with open(0, "rb", buffering=0, closefd=False) as stdin:
        token, issued = json.loads(stdin.readline())
    hub = DirectHub(url, token, certificate or None)
    app = ControlRoom(None, replace(VISITOR, readonly=bool(readonly)), RemoteRoom(hub).connect)
    session = HubSession(hub, issued)
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, app.exit)
    watching = spawn(_end_with(int(server), session), "Watching the dashboard's server")
    try:
        await app.run_async()
    finally:
        watching.cancel()
        await session.sign_out()


async def _end_with(server: int, session: HubSession) -> None:
    """Sign out and exit when the server process dies. Textual would otherwise wait forever."""
    while os.getppid() == server:
        await asyncio.sleep(1)
    await session.sign_out()
    os._exit(1)


if __name__ == "__main__":
    use_parser(PasteParser)
    asyncio.run(_host(*sys.argv[1:]))
