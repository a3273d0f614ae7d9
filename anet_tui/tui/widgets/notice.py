"""A temporary one-line message above the footer. Each one replaces the last."""

from typing import Literal

from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Static

from anet_tui.formatting.safe_text import safe
from anet_tui.formatting.values import counted
from anet_tui.tui.widgets.spans import Span, content

Severity = Literal["news", "warning", "error"]

_LOOKS: dict[Severity, tuple[str, float]] = {
    "news": ("✓", 4),
    "warning": ("!", 4),
    "error": ("✗", 12),
}


class Notice(Static):
    _timer: Timer | None = None

    def show(self, sentence: str, severity: Severity) -> None:
        glyph, seconds = _LOOKS[severity]
        self.update(content(Span(f"{glyph} {sentence}")))
        self.set_classes(f"-{severity}")
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(seconds, lambda: self.set_classes(""))

    def drop_warning(self) -> None:
        """Hide a warning about a key that did nothing. It would mislead once the view changes."""
        self.remove_class("-warning")


def tell(widget: Widget, sentence: str, severity: Severity = "news") -> None:
    """Show a notice on the topmost screen that has a place for one."""
    notices = [notice for screen in widget.app.screen_stack for notice in screen.query(Notice)]
    for notice in notices[-1:]:
        notice.show(sentence, severity)


def copy_text(widget: Widget, text: str) -> None:
    """Copy text to the clipboard with OSC 52, which also works over ssh."""
    widget.app.copy_to_clipboard(safe(text))
    tell(widget, f"Sent {counted(len(text), 'character')} to your terminal's clipboard.")
