"""Every use of a name that Textual does not promise to keep.

An override of a name that has gone would fail silently, so a test checks each of them, and
`pyproject.toml` allows only the minor version of Textual that was tested.
"""

import codecs
import traceback
from functools import partial

import textual.screen
from rich.text import Text
from textual._context import active_app
from textual._styles_cache import StylesCache
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.app import App, ReturnType
from textual.drivers import linux_driver
from textual.worker import WorkerFailed

from anet_tui.formatting.safe_text import safe

__all__ = ["BRACKETED_PASTE_END", "BRACKETED_PASTE_START", "XTermParser", "active_app"]


class PatchedApp(App[ReturnType], inherit_bindings=False):
    """An app that frees its closed screens, and whose crash report shows no variables."""

    def on_mount(self) -> None:
        # Textual caches this method by instance, which keeps the drawn lines of closed screens:
        # about a megabyte for each dialog, until 1,024 entries are full.
        forget = StylesCache.get_inner_outer.cache_clear
        self.screen_change_signal.subscribe(self, lambda _screen: forget(), immediate=True)

    def _fatal_error(self) -> None:
        # Textual's own report prints local variables, and some of those are tokens.
        error = self._exception
        cause = error.error if isinstance(error, WorkerFailed) else error
        report = safe("".join(traceback.format_exception(cause)))
        self.panic(Text(f"{report}The control room crashed; `anet` opens it again."))


def use_parser(parser: type[XTermParser]) -> None:
    """Read the terminal with `parser`. The driver, on macOS too, has no hook but these names."""
    vars(linux_driver).update(
        XTermParser=parser,
        # A pasted byte that is not UTF-8 would end the program.
        getincrementaldecoder=lambda name: partial(codecs.getincrementaldecoder(name), "replace"),
    )


def draw_frames_sooner() -> None:
    """Shorten Textual's update period. It delays a frame by up to two, noticeable at 1/60 s."""
    vars(textual.screen).update(UPDATE_PERIOD=1 / 240)
