"""Someone at the control room's keyboard, and the one way to wait for the room: `settled`."""

import asyncio
import contextlib
import time

import pytest
from textual import events
from textual._context import visible_screen_stack

from anet_tui.tui.state.network import is_fresh_start
from hub.protocol.errors import AnetError
from tests.support.waiting import PATIENCE

MOMENT = 0.01
"""The room's short delays are set to this, and `settled` waits for such timers."""
_POLL = 0.005


def _key_event(key):
    if key in (" ", "space"):
        return events.Key("space", " ")
    return events.Key(key, key if len(key) == 1 else None)


class Person:
    """Knows only what the screen shows."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self._last_frame = None
        """Its text, once `see` has read it."""
        self.app.post_display_hook = lambda: setattr(self, "_last_frame", None)

    @property
    def strips(self):
        # Drawn without these, a dialog would keep a blank background in its cache.
        visible_screen_stack.set(self.app._background_screens)
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    @property
    def selected(self):
        """The text of the row under the cursor, in the topmost list."""
        rows = [line.rpartition("▌")[2] for line in self.screen.splitlines() if "▌" in line]
        return rows[-1].partition("│")[0]

    async def press(self, *keys):
        """The pilot's own `press` waits for an idle process, which a daemon seldom leaves it."""
        for key in keys:
            self.app.post_message(_key_event(key))
            await self.pilot._wait_for_screen()

    def type(self, text):
        """All at once, as a fast typist over a slow link would."""
        for character in text:
            self.app.post_message(_key_event(character))

    def paste(self, text):
        self.app.post_message(events.Paste(text))

    async def see(self, *texts, without=()):
        """Wait until the room has settled on a screen with all `texts`, and none of `without`."""

        def shown():
            screen = self._last_frame = self._last_frame or self.screen
            return all(t in screen for t in texts) and not any(t in screen for t in without)

        await self._settle(shown, f"{texts} without {without}")

    async def settled(self):
        """Wait until the room has applied all the hub's events, and has nothing left to do."""
        await self._settle(lambda: True, "rest")

    async def _settle(self, shown, wanted):
        deadline = time.monotonic() + PATIENCE
        while True:
            await asyncio.sleep(_POLL)
            assert self.app.is_running
            if not self._pending() and shown() and await self._has_every_event():
                await asyncio.sleep(0)
                if not self._pending() and shown():
                    return
            if time.monotonic() > deadline:
                pytest.fail(f"no {wanted}, with {self._pending()} pending, in:\n{self.screen}")

    def _pending(self):
        """Name something that the room has yet to do, if there is anything."""
        app, room = self.app, self.app.room
        if not room.attached:
            if app.screen is room:  # Otherwise it asks the user to sign in.
                return "connecting"
        elif not (room.network.loaded or room.network.problem):
            return "loading"
        cut_off = room.attached and room.network.problem  # Then loads are tried without end.
        for worker in app.workers:
            retrying = cut_off and worker.node is room
            if worker.group == "jobs" and not (worker.is_finished or retrying):
                return f"a job of {worker.node}"
        if not app.input_priority.key_drawn.is_set() or app.screen._update_timer._active.is_set():
            return "a frame"
        for node in (app, *(n for s in app.screen_stack for n in s.walk_children(with_self=True))):
            if node.message_queue_size or node._next_callbacks:
                return f"a message to {node}"
            short = (t._task for t in node._timers if t._repeat == 0 and t._interval <= MOMENT)
            if any(task and not task.done() for task in short):
                return f"a timer of {node}"
        return None

    async def _has_every_event(self):
        """A stream that resumes after the room's last event opens with whatever it has missed."""
        room = self.app.room
        if not (room.attached and room.network.following):
            return True
        network = room.network
        try:
            async with contextlib.aclosing(network.hub.events(network.last_event_id)) as missed:
                # It is `reset` if the room's last event has been pruned.
                return is_fresh_start(await anext(missed))
        except (AnetError, StopAsyncIteration):  # The room has yet to notice that.
            return False
