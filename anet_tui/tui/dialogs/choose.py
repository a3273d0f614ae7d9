"""Dialogs that end in one choice."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult
from textual.widgets import Static

from anet_tui.tui.dialogs.dialog import Dialog
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.state.jobs import Job, attempt
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.labels import status_label
from anet_tui.tui.widgets.spans import Span, content, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.nodes.models import Node


class Choice(NamedTuple):
    label: str
    run: Job
    note: str = ""
    tone: str = "bold"


def choice_table() -> Table[Choice]:
    columns: list[Column[Choice]] = [
        Column("", lambda choice: Span(choice.label, choice.tone), 44, fitted=True),
        Column("", lambda choice: muted(choice.note)),
    ]
    return Table(columns, id)


class _Choosing(Dialog):
    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        super().__init__(title)
        self.table = choice_table()
        self._choices = choices

    def on_mount(self) -> None:
        self.table.show(self._choices, "There is nothing to choose from.")

    @view_action("enter", "choose", "Take the selected choice")
    def choose(self) -> None:
        if choice := self.table.selected:
            self.close()
            attempt(self.app.screen_stack[0], choice.run)

    @view_action("down tab j", "next", "Select the next choice")
    def next(self) -> None:
        self.table.down()

    @view_action("up shift+tab k", "previous", "Select the previous choice", footer=False)
    def previous(self) -> None:
        self.table.up()


class Confirm(_Choosing):
    """A question with choices. The cursor starts on the choice that does nothing."""

    def __init__(
        self, title: str, question: str | Sequence[Span], *choices: Choice, no: str = "Cancel"
    ) -> None:
        async def nothing() -> None:
            pass

        super().__init__(title, [Choice(no, nothing), *choices])
        self._question = [Span(question)] if isinstance(question, str) else question

    def body(self) -> ComposeResult:
        yield Static(content(*self._question), classes="text")
        yield self.table

    def on_mount(self) -> None:
        self.set_focus(self.table)


class Picker(_Choosing):
    """A list of choices that typing filters."""

    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        super().__init__(title, choices)
        self.table.can_focus = False
        self._field = Field(placeholder="Type to narrow the list")
        self._typed = ""

    def body(self) -> ComposeResult:
        yield self._field
        yield self.table

    def on_mount(self) -> None:
        self.set_focus(self._field)

    def on_input_changed(self) -> None:
        self._narrow()

    def choose(self) -> None:
        self._narrow()
        super().choose()

    def _narrow(self) -> None:
        typed = self._field.value.casefold().strip()
        if typed == self._typed:
            return
        self._typed = typed
        found = [
            choice
            for choice in self._choices
            if all(word in f"{choice.label} {choice.note}".casefold() for word in typed.split())
        ]
        found.sort(key=lambda choice: not choice.label.casefold().startswith(typed))
        self.table.show(found, "Nothing matches.")
        self.table.top()


def node_picker(
    title: str, nodes: Iterable[Node], chosen: Callable[[Node], Awaitable[None]]
) -> Picker:
    def choice(node: Node) -> Choice:
        note = f"{status_label(node.status).text:<10} {node.runtime or ''}"
        return Choice(node.alias, partial(chosen, node), note)

    return Picker(title, [choice(node) for node in nodes])
