"""Forms: dialogs that stay open, with all that was typed, until their request has succeeded."""

from collections.abc import Awaitable, Callable, Iterable

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

from anet_tui.tui.dialogs.dialog import Dialog
from anet_tui.tui.dialogs.help import Help
from anet_tui.tui.input.actions import action, view_action
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.widgets.fields import Field, Problem, Selector
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, muted
from hub.protocol.errors import AnetError, Reason

Typed = dict[str, str]
"""By the fields' ids."""


class Form(Dialog):
    def __init__(self, room: Room, title: str) -> None:
        super().__init__(title)
        self.room = room
        self.problem = Problem()
        self.following: Screen[None] | None = None
        """What takes its place once the request has succeeded."""
        self._submitting = False

    async def request(self) -> None:
        """Perform the form's request. An `AnetError` is shown in the form."""
        raise NotImplementedError

    def submit(self) -> None:
        if not self._submitting:
            self._submitting = True
            attempt(self.room, self._submit)  # The room's job, so closing cannot cut it short.

    async def _submit(self) -> None:
        try:
            await self.request()
        except AnetError as error:
            if self not in self.app.screen_stack:
                raise
            self.problem.show(refusal_text(error))
        else:
            self.close()
            if self.following:
                await self.room.app.push_screen(self.following)
        finally:
            self._submitting = False

    @view_action("f1", "help", "Show the keys that work here", essential=True)
    async def show_help(self) -> None:
        await self.app.push_screen(Help(self, "This form"))


class FieldsForm(Form):
    def __init__(
        self, room: Room, title: str, text: str, fields: Iterable[tuple[str, Field | Selector]]
    ) -> None:
        super().__init__(room, title)
        self._text = text
        self._fields = {str(field.id): (label, field) for label, field in fields}
        self.first = next(iter(self._fields))
        """The field that the form opens on."""

    def body(self) -> ComposeResult:
        yield Static(content(muted(self._text)), classes="text")
        for name in self._fields:
            yield Horizontal(*self.row(name), classes="row")
        yield self.problem

    def row(self, name: str) -> ComposeResult:
        label, field = self._fields[name]
        yield from (Static(content(Span(label)), classes="label"), field)

    def on_mount(self) -> None:
        self.set_focus(self._fields[self.first][1])

    def on_descendant_focus(self) -> None:
        for _, field in self._fields.values():
            if field.parent:
                field.parent.set_class(field is self.focused, "-current")

    def typed(self, needed: Iterable[str]) -> Typed:
        for label, field in (self._fields[name] for name in needed):
            if not field.value.strip():
                self.set_focus(field)
                raise AnetError(Reason.INVALID_INPUT, f"{label} is empty; fill it in.")
        return {name: field.value.strip() for name, (_, field) in self._fields.items()}

    @view_action(
        "tab down", "next field", "Go to the next field", when=lambda f: len(f._fields) > 1
    )
    def next_field(self) -> None:
        self.focus_next()

    @view_action("shift+tab up", "previous field", "Go to the previous field", footer=False)
    def previous_field(self) -> None:
        self.focus_previous()


class Ask(FieldsForm):
    """A form that passes its values to `answer`, then opens any screen that this returns."""

    def __init__(
        self,
        room: Room,
        title: str,
        text: str,
        *fields: tuple[str, Field | Selector],
        answer: Callable[[Typed], Awaitable[Screen[None] | None]],
        optional: Iterable[str] = (),
    ) -> None:
        super().__init__(room, title, text, fields)
        self._answer = answer
        self._needed = [name for name in self._fields if name not in optional]

    async def request(self) -> None:
        self.following = await self._answer(self.typed(self._needed))

    async def open(self) -> None:
        await self.room.app.push_screen(self)

    @action("enter", "confirm", "Go ahead")
    def confirm(self) -> None:
        self.submit()
