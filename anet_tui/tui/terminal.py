"""Runs the control room in a terminal, and exits when that terminal closes."""

import asyncio
import gc
import os
import signal
import sys
import threading
import time

from anet_tui.tui.app import ControlRoom
from anet_tui.tui.input.paste import PasteParser
from anet_tui.tui.textual_internals import draw_frames_sooner, use_parser
from hub.protocol.errors import AnetError

_CHECK_SECONDS = 0.5
_STARTING_SECONDS = 5
_OBJECTS_PER_COLLECTION = 20_000
"""At Python's usual 700, a busy network brings a full collection, and a stall, every second."""


def run_in_terminal(app: ControlRoom) -> None:
    """Run the app. A signal or a closed terminal ends it but leaves its daemon running."""

    def leave(number: int) -> None:
        if not (number == signal.SIGINT and app.terminal_is_lent):  # That ctrl+c is the agent's.
            app.exit(return_code=128 + number)

    async def run() -> AnetError | None:
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, leave, number)
        # Modules and styles stay for good, and looking through them stalls a key.
        asyncio.get_running_loop().call_later(_STARTING_SECONDS, gc.freeze)
        return await app.run_async()

    # With young collections this rare, old garbage would pile up for ten middle ones.
    gc.set_threshold(_OBJECTS_PER_COLLECTION, 10, 0)
    draw_frames_sooner()
    use_parser(PasteParser)
    threading.Thread(target=_watch_terminal, daemon=True).start()
    try:
        if error := asyncio.run(run()):
            raise error
    finally:
        _end_if_terminal_is_gone()
    if app.return_code:
        sys.exit(app.return_code)


def _watch_terminal() -> None:
    # On a dead terminal Textual's reader spins and its writer blocks the event loop, so no orderly
    # exit can be counted on. Nor can SIGHUP, which reaches only some of a terminal's processes.
    while True:
        _end_if_terminal_is_gone()
        time.sleep(_CHECK_SECONDS)


def _end_if_terminal_is_gone() -> None:
    if not os.isatty(0):
        os._exit(128 + signal.SIGHUP)
