"""The approval queue view. A key can answer only a request that the user has had time to see."""

import inspect
from collections.abc import Sequence
from dataclasses import replace

from textual.timer import Timer

from anet_tui.formatting.values import counted
from anet_tui.tui.input.actions import Action, actions_of, keyed, view_action
from anet_tui.tui.panes.approvals.case import Case, named
from anet_tui.tui.panes.approvals.held import HeldTask
from anet_tui.tui.panes.approvals.permission import Permission
from anet_tui.tui.panes.approvals.quote import Quote
from anet_tui.tui.panes.approvals.replies import ByHand, NodeQuestion
from anet_tui.tui.panes.base.list_pane import LOADING, ListPane
from anet_tui.tui.state.approvals import QueueItem, QueueKind
from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.network import is_fresh_start
from anet_tui.tui.widgets.blocks import Block, note
from anet_tui.tui.widgets.labels import age_label
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.errors import AnetError
from hub.protocol.events import Event

GLANCE_SECONDS = 0.5
"""How long a request is on screen before a key can answer it."""

_CASES: dict[QueueKind, type] = {
    QueueKind.PERMISSION: Permission,
    QueueKind.HELD: HeldTask,
    QueueKind.QUESTION: NodeQuestion,
    QueueKind.BY_HAND: ByHand,
    QueueKind.QUOTE: Quote,
}
_GONE = "This no longer waits: it was answered elsewhere, or withdrawn."
_ABOUT = (
    "Agents' requests for permission, other people's tasks for your nodes, questions to you, "
    "prices to pay and tasks that you answer by hand all come here, from every machine."
)


def _offer(kind: QueueKind, answer: Action) -> Action:
    """Wrap a case's action as an action of the queue view."""

    def applies(view: "QueueView") -> bool:
        return view.table.selected is not None and view.table.selected.kind is kind

    def obstacle(view: "QueueView") -> str | None:
        if view.table.selected == view.gone:
            return _GONE
        loaded = view.case and view.case.item == view.table.selected
        return answer.unless(view.case) if answer.unless and loaded else None

    return replace(
        answer,
        name=f"{kind.name.lower()}_{answer.name}",
        run=lambda view: view.answer(answer),
        when=applies,
        unless=obstacle,
        essential=True,
    )


def _without_item(view: "QueueView") -> str | None:
    return None if view.table.selected else "Nothing waits for you."


class QueueView(ListPane[QueueItem]):
    TITLE = "Waiting"
    ACTIONS = tuple(
        _offer(kind, each) for kind, case in _CASES.items() for each in actions_of(case)
    )

    def __init__(self, room: Room) -> None:
        columns: list[Column[QueueItem]] = [
            Column("KIND", self._kind, 12, fitted=True),
            Column("NODE", lambda item: named(item.node), 16, fitted=True),
            Column("WHAT", lambda item: named(item.title)),
            Column("FROM", lambda item: named(item.sender), 16, fitted=True, shown_from=70),
            Column("AGE", lambda item: age_label(item.since), 4),
        ]
        super().__init__(room, Table(columns, lambda item: item.id))
        self.case: Case | None = None
        """The selected item, once all of it is loaded."""
        self.gone: QueueItem | None = None
        """What left the queue from under the cursor. Its row stays until the cursor moves on."""
        self._item: QueueItem | None = None
        self._blocks: list[Block] = []
        self._seen = False
        self._glance: Timer | None = None
        self._open = Coalesced(self, self._load, pause=0.02)
        self.reader.view_changed = self._view_changed

    def on_mount(self) -> None:
        self.network_changed()

    def enter(self, subject: object = None) -> None:
        super().enter(subject)
        self.gone = None
        self._redraw()
        if isinstance(subject, QueueItem):
            self.table.select(subject.id)
            self.selection_changed()
        self._look_again()

    def notice(self, event: Event) -> None:
        if is_fresh_start(event) and self.case is None:
            self._open.request()

    def network_changed(self) -> None:
        selected, case = self.table.selected, self.case
        if selected and all(item.id != selected.id for item in self.network.waiting.items):
            self.gone = None if case and case.item == selected and case.answered else selected
        else:
            self.gone = None
        self._redraw()

    def search_changed(self) -> None:
        self.gone = None
        self._redraw()

    def _redraw(self) -> None:
        waiting, search = self.network.waiting, self.search.casefold()
        items = [
            item
            for item in waiting.items
            if search in f"{item.kind} {item.node} {item.title} {item.sender}".casefold()
        ]
        if self.gone:
            items = sorted([*items, self.gone], key=lambda item: item.since)
        empty = self.no_match() if search else "Nothing waits for you."
        if not waiting.loaded:
            empty = waiting.problem.message if waiting.problem else self.network.unloaded
        in_order = len(items) > 1 and not (self.table.sorted_by or self.table.descending)
        unsure = waiting.problem and not self.network.problem
        place = "out of date" if unsure else "oldest first" if in_order else ""
        self.show_rows(items, empty, place)
        if self.zoomed and not items:
            self.back()

    def _kind(self, item: QueueItem) -> Span:
        return muted("■ gone") if item == self.gone else Span(f"? {item.kind}", "$warning")

    def selection_changed(self) -> None:
        selected = self.table.selected
        if self.gone and selected != self.gone:
            self.gone = None
            self._redraw()
            return
        item = None if self.gone else selected
        if item != self._item:
            self._item, self.case = item, None
            self._blocks = [note(LOADING)]
            self._look_again()
            self.reader.begin()
            self._open.request()
        if item is None:
            self.reader.update()
        title = f"{item.kind.capitalize()} · {named(item.node).text}" if item else ""
        self.reader.border_title = content(Span(title)) if item else None

    def document(self) -> Sequence[Block]:
        if self.gone:
            onwards = keyed(" {room.show_waiting:w} goes to the oldest that does.")
            return [note(_GONE + onwards * (len(self.table.rows) > 1), "$warning")]
        return self._blocks if self._item else [note(_ABOUT)]

    async def _load(self) -> None:
        if (item := self._item) is None:
            return
        case: Case = _CASES[item.kind](self.room, item)
        try:
            await case.load()
        except AnetError as error:
            if item == self._item:
                self._blocks = [note(error.message)]
        else:
            if item == self._item and self.case is None:
                self.case, self._blocks = case, list(case.document())
        self.reader.update()
        self.refresh_bindings()

    @property
    def _in_view(self) -> bool:
        case = self.case
        drawn = self.reader.drawn is self._blocks
        return drawn and case is not None and case.item == self.table.selected

    def _look_again(self) -> None:
        if self._glance:
            self._glance.stop()
        self._seen, self._glance = False, None
        self._view_changed()

    def _view_changed(self) -> None:
        if self._in_view and self._glance is None:
            self._glance = self.set_timer(GLANCE_SECONDS, self._glanced)
        edge = None
        if self._in_view and (below := self.reader.lines_below):
            how = keyed("{queue.read_on:space} reads on")
            more = f" ▼ {counted(below, 'more line')} below: {how} "
            edge = Span(more, "bold reverse $warning")
        elif self._seen:
            edge = muted("that is all of it")
        self.reader.border_subtitle = content(edge) if edge else None

    def _glanced(self) -> None:
        if self.app.screen is self.screen:
            self._seen = True
            self._view_changed()
        else:  # A dialog covers it.
            self._look_again()

    async def answer(self, chosen: Action) -> None:
        if not (self._seen and self._in_view and self.case) or self.case.answered:
            self._look_again()  # So a key that is held down never gets through.
            tell(self, "That key came too soon to be meant for this; press it again.", "warning")
        elif inspect.isawaitable(result := chosen.run(self.case)):
            await result

    @view_action(
        "enter",
        "open",
        "Give the request the whole pane",
        when=lambda view: not view.zoomed,
        unless=_without_item,
    )
    def open(self) -> None:
        self.zoom()

    @view_action("space", "read on", "Scroll the request down", footer=False)
    def read_on(self) -> None:
        self.reader.page_down()

    @view_action("b", "read back", "Scroll the request up", footer=False)
    def read_back(self) -> None:
        self.reader.page_up()
