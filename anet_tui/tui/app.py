"""The control room. Its first frame needs only Textual; the client and panes load afterwards."""

import os
import traceback
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text
from textual import events
from textual._styles_cache import StylesCache
from textual.app import App
from textual.filter import LineFilter
from textual.worker import WorkerFailed

from anet_tui.formatting.safe_text import safe
from anet_tui.tui.input.access import LOCAL, Access
from anet_tui.tui.input.actions import dispatch
from anet_tui.tui.input.input_priority import InputPriority
from anet_tui.tui.shell.main_screen import Connect, Room
from anet_tui.tui.state.saved import Memory, Preferences
from anet_tui.tui.widgets.spans import PALETTES, SafeLines
from hub.protocol.errors import AnetError
from node.home import Home
from themes.loader import DEFAULT_THEME, shipped, users_themes


class ControlRoom(App[AnetError | None], inherit_bindings=False):
    """Ends with the error that kept it from opening, if one did."""

    TITLE = "anet"
    CSS_PATH = Path(__file__).with_suffix(".tcss")
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]

    def __init__(
        self, home: Home | None, access: Access = LOCAL, connect: Connect | None = None
    ) -> None:
        """`connect` takes the place of the home's daemon."""
        # Otherwise Textual meets NO_COLOR with greys, some too dark to read.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.access = access
        self.home = home = home if access.machine else None
        self.keymap: dict[str, tuple[str, ...]] = {}
        self.turns = InputPriority()
        self.terminal_is_lent = False
        self.preferences = Preferences(home)
        own, problems = users_themes(home.path / "themes") if home else ({}, [])
        self.palettes = shipped() | own
        PALETTES.update(own)
        for palette in self.palettes.values():
            self.register_theme(palette.to_theme())
        chosen = self.preferences.theme
        self.theme = chosen if chosen in self.palettes else DEFAULT_THEME
        if chosen and chosen not in self.palettes and not problems:
            problems.append(f"There is no theme {chosen!r:.40}; choose another in Settings.")
        self._safe_lines = SafeLines()
        self.room = Room(Memory(home), connect, problems)

    def get_default_screen(self) -> Room:
        return self.room

    def on_mount(self) -> None:
        # Textual caches this method by instance, which keeps the drawn lines of closed screens:
        # about a megabyte for each dialog, until 1,024 entries are full.
        forget = StylesCache.get_inner_outer.cache_clear
        self.screen_change_signal.subscribe(self, lambda _screen: forget(), immediate=True)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._safe_lines]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste | events.MouseUp):
            self.room.remember_soon()
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        drawn = self.turns.key_pressed()
        # Acting here, before the key is queued for a widget, sends keys that were typed ahead to
        # the pane or dialog that this key opens.
        if await dispatch(self.screen, event):
            self.app_focus = True
        else:
            await super().on_event(event)
        self.screen.call_after_refresh(drawn)

    def bell(self) -> None:
        if not self.terminal_is_lent:
            super().bell()

    def _fatal_error(self) -> None:
        # Textual's own report prints local variables, and some of those are tokens.
        error = self._exception
        cause = error.error if isinstance(error, WorkerFailed) else error
        report = safe("".join(traceback.format_exception(cause)))
        self.panic(Text(f"{report}The control room crashed; `anet` opens it again."))
