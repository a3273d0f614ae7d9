"""The control room. Its first frame needs only Textual; the client and panes load afterwards."""

import os
from collections.abc import Sequence
from pathlib import Path

from textual import events
from textual.filter import LineFilter

from anet_tui.tui.input.access import LOCAL, Access
from anet_tui.tui.input.actions import dispatch
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.input.app_protocol import AppProtocol
from anet_tui.tui.input.input_priority import InputPriority
from anet_tui.tui.shell.main_screen import Connect, MainScreen
from anet_tui.tui.state.saved import Preferences
from anet_tui.tui.textual_internals import PatchedApp
from anet_tui.tui.widgets.notice import Severity, tell
from anet_tui.tui.widgets.spans import PALETTES, SafeLines
from hub.protocol.errors import AnetError
from node.home import Home
from themes.loader import DEFAULT_THEME, shipped, users_themes


class ControlRoom(PatchedApp[AnetError | None], inherit_bindings=False):
    """The Textual app. Its return value is the error that kept it from opening, if any."""

    TITLE = "anet"
    CSS_PATH = Path(__file__).with_suffix(".tcss")
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]

    def __init__(
        self, home: Home | None, access: Access = LOCAL, connect: Connect | None = None
    ) -> None:
        """Create the app. If given, `connect` supplies the client instead of the home's daemon."""
        # Otherwise Textual meets NO_COLOR with greys, some too dark to read.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.access = access
        home = home if access.machine else None
        self.keymap: dict[str, tuple[str, ...]] = {}
        self.input_priority = InputPriority()
        self.terminal_is_lent = False
        preferences = Preferences(home)
        own, problems = users_themes(home.path / "themes") if home else ({}, [])
        self.palettes = shipped() | own
        PALETTES.update(own)
        for palette in self.palettes.values():
            self.register_theme(palette.to_theme())
        chosen = preferences.theme
        self.theme = chosen if chosen in self.palettes else DEFAULT_THEME
        if chosen and chosen not in self.palettes and not problems:
            problems.append(f"There is no theme {chosen!r:.40}; choose another in Settings.")
        self._safe_lines = SafeLines()
        self.room = MainScreen(home, preferences, connect, problems)

    def get_default_screen(self) -> MainScreen:
        return self.room

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._safe_lines]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste | events.MouseUp):
            self.room.remember_soon()
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        drawn = self.input_priority.key_pressed()
        # Acting here, before the key is queued for a widget, sends keys that were typed ahead to
        # the pane or dialog that this key opens.
        if await dispatch(self.screen, event):
            self.app_focus = True
        else:
            await super().on_event(event)
        self.screen.call_after_refresh(drawn)

    def show_refusal(self, why: str | AnetError, severity: Severity) -> None:
        tell(self.room, why if isinstance(why, str) else refusal_text(why), severity)

    def bell(self) -> None:
        if not self.terminal_is_lent:
            super().bell()


_CHECKED_BY_MYPY: type[AppProtocol] = ControlRoom
