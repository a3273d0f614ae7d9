"""The keys that move through a list or a document."""

from textual.scroll_view import ScrollView

from anet_tui.tui.input.actions import view_action


class Navigable(ScrollView, can_focus=True, inherit_bindings=False):
    SCOPE = "move"

    def move_to(self, place: int) -> None:
        """Go to a row or line, or as near to it as there is one."""
        raise NotImplementedError

    def move_by(self, rows: int = 0, pages: int = 0) -> None:
        raise NotImplementedError

    @view_action("j down", "down", "Move down", footer=False)
    def down(self) -> None:
        self.move_by(rows=1)

    @view_action("k up", "up", "Move up", footer=False)
    def up(self) -> None:
        self.move_by(rows=-1)

    @view_action("ctrl+d pagedown", "page down", "Move a page down", footer=False)
    def page_down(self) -> None:
        self.move_by(pages=1)

    @view_action("ctrl+u pageup", "page up", "Move a page up", footer=False)
    def page_up(self) -> None:
        self.move_by(pages=-1)

    @view_action("g home", "top", "Go to the top", footer=False)
    def top(self) -> None:
        self.move_to(0)

    @view_action("G end", "bottom", "Go to the bottom", footer=False)
    def bottom(self) -> None:
        self.move_to(self.virtual_size.height)
