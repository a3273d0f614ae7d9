"""A scrolling document of any size. It is laid out in a thread, and only the view is drawn."""

import asyncio
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import pairwise, starmap

from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.strip import Strip

from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.widgets.blocks import Block, Fold, Line
from anet_tui.tui.widgets.long_text import Joined, Lines
from anet_tui.tui.widgets.navigable import Navigable
from anet_tui.tui.widgets.spans import Span, content

_Layouts = dict[tuple[Block, int, str], Lines[Line]]
_Folds = list[tuple[Fold, range]]

_NARROWEST = 10
_LOADING_SECONDS = 0.15
"""What loads within this time replaces the old text without a flash of "Loading"."""


def _lay_out(
    blocks: Sequence[Block], width: int, theme: str, earlier: _Layouts
) -> tuple[Joined[Line], _Layouts, _Folds]:
    keys = [(block, width, theme) for block in blocks]
    layouts = {key: earlier.get(key) or key[0].lines(width, theme) for key in keys}
    lines = Joined([layouts[key] for key in keys])
    places = zip(blocks, starmap(range, pairwise(lines.starts)), strict=True)
    return lines, layouts, [(block, place) for block, place in places if isinstance(block, Fold)]


class Reader(Navigable):
    def __init__(
        self,
        source: Callable[[], Sequence[Block]],
        *,
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.follows = False
        """Whether the view keeps to the end as the document grows, unless scrolled away."""
        self.drawn: Sequence[Block] = ()
        """What the source gave for the lines that are on screen."""
        self.view_changed: Callable[[], None] = lambda: None
        self._source = source
        self._title: tuple[Span, ...] = ()
        self._folds: _Folds = []
        self._opened: dict[Hashable, bool] = {}
        """The user's choices, which override each fold's own."""
        self._current_fold: Hashable = None
        self._reveal: Hashable = None
        self._lines: Joined[Line] = Joined()
        self._layouts: _Layouts = {}
        self._at_end = True
        self._layout = Coalesced(self, self._lay_out, pause=0.03)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.update())

    def on_unmount(self) -> None:
        self.app.theme_changed_signal.unsubscribe(self)  # Its callback would keep us alive.

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        """Read the source again. Cheap to call for every chunk."""
        self._layout.request()

    def entitle(self, *title: Span) -> None:
        if title != self._title:
            self._title, self.border_title = title, content(*title) if title else None

    @property
    def text(self) -> str:
        """The document as plain text, as it is drawn or is about to be."""
        blocks = [*map(self._as_chosen, self._source())]
        width = max(self.scrollable_content_region.width, _NARROWEST)
        laid_out, _, _ = _lay_out(blocks, width, self.app.theme, self._layouts)
        lines = (each if isinstance(each, str) else Strip(each).text for each in laid_out)
        return "\n".join(line.rstrip() for line in lines)

    def begin(self, follow: bool = False) -> None:
        """Reset the scroll position and folds for a new document."""
        self._opened, self._current_fold = {}, None
        self.move_to(0)
        self.follows, self._at_end = follow, True
        self.set_timer(_LOADING_SECONDS, self.update)

    @property
    def lines_below(self) -> int:
        return max(0, len(self._lines) - self.scroll_offset.y - self.size.height)

    def forget_folds(self) -> None:
        self._opened, self._current_fold = {}, None
        self.update()

    def unfold_next(self, by: int) -> None:
        """Close the fold that this last opened, and open its neighbour. Start at the last fold."""
        keys = [fold.key for fold, _ in self._folds]
        place = keys.index(self._current_fold) + by if self._current_fold in keys else len(keys) - 1
        self._opened.pop(self._current_fold, None)
        self._current_fold = self._reveal = keys[max(place, 0)] if 0 < len(keys) > place else None
        self._opened[self._current_fold] = True
        self.update()

    def on_click(self, event: events.Click) -> None:
        if point := event.get_content_offset(self):
            for fold, lines in self._folds:
                if self.scroll_offset.y + point.y in lines:
                    self._opened[fold.key], self._reveal = not fold.is_open, fold.key
                    self.update()

    def _as_chosen(self, block: Block) -> Block:
        if isinstance(block, Fold) and block.key in self._opened:
            return replace(block, is_open=self._opened[block.key])
        return block

    async def _lay_out(self) -> None:
        width = self.scrollable_content_region.width
        if width < _NARROWEST:  # Hidden. Showing it brings a resize.
            return
        began = time.monotonic()
        blocks, reveal, self._reveal = self._source(), self._reveal, None
        before = self._lines
        self._lines, self._layouts, self._folds = await asyncio.to_thread(
            _lay_out, [*map(self._as_chosen, blocks)], width, self.app.theme, self._layouts
        )
        stay_at_end = self.follows and self._at_end
        self.virtual_size = Size(0, len(self._lines))
        self.move_to(len(self._lines) if stay_at_end else self.scroll_offset.y)
        for lines in (lines for fold, lines in self._folds if fold.key == reveal):
            self.move_to(min(lines.start, max(self.scroll_offset.y, lines.stop - self.size.height)))
        self.drawn = blocks
        if self._lines.parts != before.parts:
            self.refresh()
        self.view_changed()
        # However fast output comes, laying it out takes at most half of the time.
        await asyncio.sleep(min(time.monotonic() - began, 0.5))

    def on_show(self) -> None:
        self.update()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.vertical_scrollbar.position = new_value  # Even if it is about to appear.
        self._at_end = new_value >= self.max_scroll_y
        self.view_changed()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base, self._room = self.rich_style, self.size.width
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        number = self.scroll_offset.y + y
        line = self._lines[number] if number < len(self._lines) else ""
        strip = Strip([Segment(line)] if isinstance(line, str) else line)
        return strip.adjust_cell_length(self._room).apply_style(self._base)

    def bottom(self) -> None:
        self.move_to(len(self._lines))
        self._at_end = True

    def move_by(self, rows: int = 0, pages: int = 0) -> None:
        self.move_to(self.scroll_offset.y + rows + pages * (self.size.height - 1))

    def move_to(self, place: int) -> None:
        self.scroll_to(y=place, animate=False, immediate=True, force=True)
