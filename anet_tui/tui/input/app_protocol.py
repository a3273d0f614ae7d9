"""What the layers below the app may use of it."""

from typing import Literal, Protocol, cast

from textual.dom import DOMNode

from anet_tui.tui.input.access import Access
from anet_tui.tui.input.input_priority import InputPriority
from hub.protocol.errors import AnetError
from themes.loader import Palette


class AppProtocol(Protocol):
    access: Access
    keymap: dict[str, tuple[str, ...]]
    """The user's own keys, by the actions' ids."""
    palettes: dict[str, Palette]
    input_priority: InputPriority
    terminal_is_lent: bool

    def show_refusal(self, why: str | AnetError, severity: Literal["warning", "error"]) -> None: ...


def app_of(node: DOMNode) -> AppProtocol:
    return cast(AppProtocol, node.app)
