"""A dialog that stays open, with all that was typed, until its request has succeeded."""

from textual.screen import Screen

from anet_tui.tui.dialogs.dialog import Dialog
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action
from anet_tui.tui.shell.main_screen import Room
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.widgets.fields import Problem
from hub.protocol.errors import AnetError


class Form(Dialog):
    def __init__(self, room: Room, title: str) -> None:
        super().__init__(title)
        self.room = room
        self.problem = Problem()
        self.following: Screen[None] | None = None
        """What takes its place once the request has succeeded."""
        self._submitting = False

    async def request(self) -> None:
        """Do what the form is for. An `AnetError` appears in the form."""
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
            self.problem.show(error.message)
        else:
            self.close()
            if self.following:
                await self.room.app.push_screen(self.following)
        finally:
            self._submitting = False

    @action("f1", "help", "Show the keys that work here", needs=Need.NOTHING, essential=True)
    async def show_help(self) -> None:
        from anet_tui.tui.dialogs.help import Help

        await self.app.push_screen(Help(self, "This form"))
