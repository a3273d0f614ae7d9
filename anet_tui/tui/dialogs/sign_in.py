"""The sign-in form, shown first to a user without a token."""

from collections.abc import Awaitable, Callable

from anet_tui.tui.dialogs.form import FieldsForm
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.room import Room


class SignIn(FieldsForm):
    def __init__(self, room: Room, url: str, sign_in: Callable[[str, str], Awaitable[None]]):
        self._username, self._secret = Field(id="username"), Field(id="secret")
        self._secret.password = True
        text = (
            f"The hub is {url}.\nTo use a token, leave the name empty and give it as the password."
        )
        fields = [("Username", self._username), ("Password", self._secret)]
        super().__init__(room, "Sign in", text, fields)
        self._sign_in = sign_in

    async def request(self) -> None:
        username = self.typed(["secret"])["username"]
        secret, self._secret.value = self._secret.value, ""
        await self._sign_in(username, secret)

    @view_action("enter", "sign in", "Sign in")
    def confirm(self) -> None:
        if self.focused is self._username and not self._secret.value:
            self.set_focus(self._secret)
        else:
            self.submit()

    @view_action("escape ctrl+c", "quit", "Quit", essential=True)
    def give_up(self) -> None:
        self.app.exit()
