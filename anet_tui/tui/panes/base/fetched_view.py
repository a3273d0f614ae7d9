"""A view in a tabbed pane, whose list is loaded only while it is visible."""

from collections.abc import Awaitable, Callable, Sequence

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.dialogs.bulk import BulkAction, confirm_for_marked
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.input.actions import keyed
from anet_tui.tui.panes.base.list_pane import ListPane
from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.network import is_fresh_start
from anet_tui.tui.widgets.blocks import GAP, Block, fact, note
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content
from anet_tui.tui.widgets.table import Row, Table
from hub.client.accounts_client import AccountsClient
from hub.protocol.accounts.models import Whoami
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event

Facts = dict[str, str | None]


class FetchedView(ListPane[Row]):
    ABOUT: str
    EMPTY = "There are none."

    def __init__(self, room: Room, table: Table[Row]) -> None:
        super().__init__(room, table)
        self._rows: Sequence[Row] | None = None
        self._problem: AnetError | None = None
        self._loaded_as: Whoami | None = None
        self._reload = Coalesced(self, self._load, pause=0.1)

    async def fetch(self) -> Sequence[Row] | None:
        """Load the rows. Return None if they are no longer wanted."""
        raise NotImplementedError

    def facts(self, row: Row) -> Facts:
        """Return the fields that are shown and searched for a row. The first is its name."""
        raise NotImplementedError

    def closed_because(self) -> str | None:
        """Return why the list is unavailable, or None if it can be loaded."""
        return None if self.network.me else self.network.unloaded

    def place(self) -> str:
        return ""

    @property
    def accounts(self) -> AccountsClient:
        return self.network.hub.accounts

    @property
    def me(self) -> Whoami:
        assert self.network.me, "`closed_because` rules this out"
        return self.network.me

    def without_row(self) -> str | None:
        return self.closed_because() or (None if self.table.selected else "Nothing is selected.")

    def matches(self, row: Row) -> bool:
        words = " ".join(filter(None, self.facts(row).values())).casefold()
        return all(word in words for word in self.search.casefold().split())

    def enter(self, subject: object = None) -> None:
        super().enter(subject)
        self.redraw()
        self.reload()

    def reload(self) -> None:
        if self.display and self.parent is self.room.front_pane:
            self._reload.request()

    def notice(self, event: Event) -> None:
        if event.kind in ("accounts", "node") or is_fresh_start(event):
            self.reload()

    def network_changed(self) -> None:
        if self.network.me != self._loaded_as:
            self.reload()
        if self._rows is None:
            self.redraw()

    def search_changed(self) -> None:
        self.redraw()

    def selection_changed(self) -> None:
        row = self.table.selected
        self.reader.border_title = content(Span(safe_line(self._name_of(row) if row else "")))
        self.reader.update()

    def document(self) -> list[Block]:
        row = self.table.selected
        blocks = self.fact_lines(row) if row else []
        if self._problem:
            refused = self._problem.reason is Reason.PERMISSION_DENIED
            blocks.append(note(self._problem.message, "$muted" if refused else "$error"))
        about = note(keyed(self.ABOUT))
        return [*blocks, GAP, about] if blocks else [about]

    def fact_lines(self, row: Row) -> list[Block]:
        return [fact(name, Span(safe_line(text))) for name, text in self.facts(row).items() if text]

    def _name_of(self, row: Row) -> str:
        return next(iter(self.facts(row).values())) or ""

    def redraw(self) -> None:
        if self._rows is None:
            waiting = "This list cannot be shown." if self._problem else self.network.unloaded
            self.show_rows([], self.closed_because() or waiting)
        else:
            empty = self.no_match() if self.search else keyed(self.EMPTY)
            self.show_rows([row for row in self._rows if self.matches(row)], empty, self.place())

    async def _load(self) -> None:
        self._loaded_as = self.network.me
        try:
            self._rows, self._problem = None if self.closed_because() else await self.fetch(), None
        except AnetError as error:
            self._rows, self._problem = None, error
        self.redraw()

    def done(self, news: str) -> None:
        """Tell the user of a change that they made, and load the list again."""
        tell(self.room, news)
        self.reload()

    async def confirm(self, question: str, choice: Choice, news: str) -> None:
        async def run() -> None:
            await choice.run()
            self.done(news)

        await self.app.push_screen(Confirm(f"{choice.label}?", question, choice._replace(run=run)))

    async def confirm_for_marked(
        self, verb: str, noun: str, do: Callable[[Row], Awaitable[object]], harm: str
    ) -> None:

        async def run(row: Row) -> None:
            await do(row)
            self.reload()

        await confirm_for_marked(self.table, BulkAction(verb, noun, self._name_of, harm=harm), run)
