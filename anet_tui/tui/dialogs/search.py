"""Searching all tasks and messages as you type."""

from functools import partial

from textual.app import ComposeResult
from textual.widgets import Static

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.dialogs.dialog import Dialog
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.state.jobs import Coalesced, attempt
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.labels import age_label, state_label
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, dotted, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.errors import AnetError, Reason
from hub.protocol.search import Hit, SearchQuery

_PAGE = 30
_LONGEST = 200
_HINT = "Type words from any task, result or message."

_COLUMNS: list[Column[Hit]] = [
    Column("", lambda hit: state_label(hit.state) if hit.state else Span("» message"), 16, True),
    Column("", lambda hit: Span(hit.to, "bold"), 14, fitted=True),
    Column("", lambda hit: Span("".join(dict(hit.excerpt).values()))),
    Column("", lambda hit: age_label(hit.created_at), 4),
]


class Search(Dialog):
    DEFAULT_CSS = """
    Search #words { margin-bottom: 1; }
    Search #dialog Table { min-height: 10; max-height: 10; }
    Search #excerpt { height: 5; padding: 1 1 0 1; }
    """

    def __init__(self, room: Room) -> None:
        super().__init__("Search")
        self._room = room
        self._field = Field(id="words", placeholder="Words")
        self._field.max_length = _LONGEST
        self._table = Table(_COLUMNS, lambda hit: hit.id)
        self._table.can_focus = False
        self._excerpt = Static(id="excerpt")
        self._words = ""
        """What the listed hits were found for."""
        self._cursor: str | None = None
        self._problem = ""
        self._opening = False
        self._fetch = Coalesced(self, self._load, pause=0.1)

    def body(self) -> ComposeResult:
        yield from (self._field, self._table, self._excerpt)

    def on_mount(self) -> None:
        self._table.show([], _HINT)
        self.set_focus(self._field)

    def on_input_changed(self) -> None:
        self._fetch.request()

    def on_table_moved(self) -> None:
        self._describe()
        self._fetch.request()

    async def _load(self) -> None:
        words, table = self._field.value.strip(), self._table
        fresh = words != self._words
        if fresh or (self._cursor and table.cursor >= len(table.rows) - 1):
            hits, cursor, empty, place = [] if fresh else list(table.rows), None, _HINT, ""
            self._problem = ""
            try:
                if words:
                    wanted = SearchQuery(
                        words=words, limit=_PAGE, cursor=None if fresh else self._cursor
                    )
                    page = await self._room.network.hub.search(wanted)
                    hits, cursor = hits + page.hits, page.next_cursor
                    empty = (
                        "Searching…" if cursor else "Nothing that you may read has all of these."
                    )
                    place = f"{len(hits):,}{'+' if cursor else ''} found"
                    place += ", and older items are still being indexed" if page.indexing else ""
            except AnetError as error:
                if error.reason is not Reason.INVALID_INPUT:
                    empty, self._problem = "The search failed.", error.message
                place = "cut short" if hits else ""
            self._words, self._cursor = words, cursor
            table.show(hits, empty)
            self.query_one("#dialog").border_subtitle = place
            if fresh:
                table.top()
            self._describe()
            self._fetch.request()
        if self._opening and self._words == self._field.value.strip():
            self._opening = False
            if hit := table.selected:
                self.close()
                attempt(self._room, partial(_go_to, self._room, hit))

    def _describe(self) -> None:
        spans: list[Span] = []
        if self._problem:
            spans = [Span(self._problem, "$error")]
        elif hit := self._table.selected:
            ends = Span(safe_line(f"{hit.sender} → {hit.to}"), "bold")
            before, match, after = dict(hit.excerpt).values()
            spans = [*dotted(ends, muted(f"in its {hit.found_in}")), Span("\n"), Span(before)]
            spans += [Span(match, "bold reverse $accent"), Span(after)]
        self._excerpt.update(content(*spans))

    @view_action("enter", "open", "Go to the task or message")
    def open_hit(self) -> None:
        """Open the selected match, once the list has caught up with the typed words."""
        self._opening = True
        self._fetch.request()

    @view_action("down tab", "next", "Select the next match")
    def next(self) -> None:
        self._table.down()

    @view_action("up shift+tab", "previous", "Select the previous match", footer=False)
    def previous(self) -> None:
        self._table.up()


async def _go_to(room: Room, hit: Hit) -> None:
    hub = room.network.hub
    if hit.kind == "task":
        await room.show("tasks", await hub.task(hit.id))
    else:
        await room.show("messages", await hub.message(hit.id))
