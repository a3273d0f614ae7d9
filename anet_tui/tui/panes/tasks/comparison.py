"""Several tasks' answers, side by side."""

from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Static

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.dialogs.help import Help
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action, view_action
from anet_tui.tui.input.external_editor import page
from anet_tui.tui.panes.tasks.document import answer_document, result_of
from anet_tui.tui.state.task_watch import TaskWatch
from anet_tui.tui.widgets.bars import KeyBar
from anet_tui.tui.widgets.blocks import Block, note
from anet_tui.tui.widgets.notice import Notice, copy_text
from anet_tui.tui.widgets.reader import Reader
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, dotted, muted
from hub.protocol.events import Event
from hub.protocol.tasks.models import TaskSummary

_NARROWEST_COLUMN = 40
_MOST_COLUMNS = 6


def _without_answer(screen: "Comparison") -> str | None:
    return None if screen.answer else "This node has written nothing yet."


class Comparison(ModalScreen[None]):
    """A screen that shows answers side by side. It follows only the tasks in view."""

    def __init__(self, room: Room, tasks: Sequence[TaskSummary]) -> None:
        super().__init__()
        self._room = room
        self._network = room.network
        self._tasks = tasks
        self._readers = [
            Reader(partial(self._document, column), classes="box")
            for column in range(min(len(tasks), _MOST_COLUMNS))
        ]
        self._watches: dict[int, TaskWatch] = {}
        self._heading = Static(id="asked")
        self._first = self._current = 0

    def compose(self) -> ComposeResult:
        yield from (self._heading, Horizontal(*self._readers), Notice(), KeyBar())

    def on_mount(self) -> None:
        self._network.on_event.append(self._notice)
        self._network.on_change.append(self._redraw)
        self._go_to(0)

    def on_unmount(self) -> None:
        if self._notice in self._network.on_event:  # A network that was left has let go already.
            self._network.on_event.remove(self._notice)
            self._network.on_change.remove(self._redraw)

    def on_resize(self) -> None:
        self._go_to(self._current)

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Reader):
            self._go_to(self._first + self._readers.index(self.focused))

    @property
    def answer(self) -> str:
        watch = self._watches.get(self._current)
        return result_of(watch.task) if watch and watch.task else ""

    def _notice(self, event: Event) -> None:
        for watch in self._watches.values():
            watch.notice(event)

    def _go_to(self, place: int) -> None:
        columns = max(1, min(len(self._readers), self.app.size.width // _NARROWEST_COLUMN))
        self._current = place = max(0, min(place, len(self._tasks) - 1))
        before = self._first
        self._first = min(max(before, place - columns + 1), place, len(self._tasks) - columns)
        shown = range(self._first, self._first + columns)
        for gone in self._watches.keys() - shown:
            self._watches.pop(gone).close()
        for new in shown - self._watches.keys():
            self._watches[new] = TaskWatch(self, self._network, self._tasks[new].id, self._redraw)
        for column, reader in enumerate(self._readers):
            reader.display = column < columns
            if before != self._first:
                reader.begin()
        self.set_focus(self._readers[place - self._first])
        self._redraw()

    def _redraw(self) -> None:
        for number, reader in zip(sorted(self._watches), self._readers, strict=False):
            reader.entitle(Span(safe_line(self._tasks[number].node)))
            reader.update()
        stale = Span("out of date", "bold $error") if self._network.problem else None
        place = muted(f"{self._current + 1} of {len(self._tasks)}")
        asked = Span(safe_line(self._tasks[self._current].title), "bold")
        self._heading.update(content(*dotted(stale, place, asked)), layout=False)
        self.refresh_bindings()

    def _document(self, column: int) -> list[Block]:
        watch = self._watches.get(self._first + column)
        if watch is None or watch.task is None:
            return [note(watch.problem.message if watch and watch.problem else "Loading…")]
        return list(answer_document(self._network, watch.task, watch.live))

    @view_action("l right tab", "next", "Go to the next answer")
    def next_answer(self) -> None:
        self._go_to(self._current + 1)

    @view_action("h left shift+tab", "previous", "Go to the previous answer")
    def previous_answer(self) -> None:
        self._go_to(self._current - 1)

    @view_action("enter", "task", "Go to this answer's task")
    async def open_task(self) -> None:
        watch = self._watches[self._current]
        self.close()
        await self._room.show("tasks", watch.task or self._tasks[self._current])

    @view_action("y", "copy", "Copy this answer", unless=_without_answer)
    def copy(self) -> None:
        copy_text(self, self.answer)

    @action("v", "pager", "Read it in $PAGER", needs=Need.MACHINE, unless=_without_answer)
    def open_pager(self) -> None:
        page(self.app, self.answer)

    @view_action("? f1", "help", "Show the keys that work here")
    async def show_help(self) -> None:
        await self.app.push_screen(Help(self, "Side by side"))

    @view_action("escape q ctrl+c", "close", "Close the answers", essential=True)
    def close(self) -> None:
        self.app.pop_screen()
