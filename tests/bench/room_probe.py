"""The control room as `anet tui` runs it, and a thread that presses keys and times their frames.

Each line on the socket named by the argument is a key, and is answered with the seconds until its
frame was written: by the clock, and in processor time.
"""

import asyncio
import socket
import sys
import threading
import time

from textual import events

from anet_tui.tui.app import ControlRoom
from anet_tui.tui.terminal import run_in_terminal
from node.home import Home


class Probed(ControlRoom):
    def on_mount(self):
        self.drawn = threading.Event()
        threading.Thread(target=self.press, args=[asyncio.get_running_loop()], daemon=True).start()

    async def on_event(self, event):
        fresh = isinstance(event, events.Key) and not event.is_forwarded
        await super().on_event(event)
        if fresh:
            self.screen.call_after_refresh(self.stop_clocks)

    def stop_clocks(self):
        self.ended = time.monotonic(), time.process_time()
        self.drawn.set()

    def press(self, loop):
        with socket.socket(fileno=int(sys.argv[1])) as peer, peer.makefile("rw") as lines:
            for line in lines:
                key, sent = line.split()
                began = time.process_time()
                self.drawn.clear()
                event = events.Key(key, key if len(key) == 1 else None)
                loop.call_soon_threadsafe(self.post_message, event)
                self.drawn.wait()
                print(self.ended[0] - float(sent), self.ended[1] - began, file=lines, flush=True)


if __name__ == "__main__":
    run_in_terminal(Probed(Home.from_environment()))
