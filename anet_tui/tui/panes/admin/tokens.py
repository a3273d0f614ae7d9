"""The user's own tokens. They belong to the account, so those of every network are listed."""

from collections.abc import Awaitable, Callable
from functools import partial

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.dialogs.choose import Choice, Picker
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.dialogs.secret import Secret
from anet_tui.tui.input.actions import action
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.labels import age_label, local_time
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.accounts.models import NewToken, TokenInfo
from hub.protocol.base import build

_KINDS = {"user": "sign-in", "network": "node", "full": "script"}


def _last_use(token: TokenInfo) -> Span:
    if token.current:
        return Span("● this one", "$success")
    return age_label(token.last_used_at) if token.last_used_at else muted("never")


class TokensView(FetchedView[TokenInfo]):
    TITLE = "Tokens"
    MARKS = True
    ABOUT = "Your own tokens, in all networks. A secret is shown only when it is made."

    def __init__(self, room: Room) -> None:
        columns: list[Column[TokenInfo]] = [
            Column("TOKEN", lambda token: Span(token.name, "bold")),
            Column("FOR", lambda token: Span(_KINDS[token.scope]), 7),
            Column("REACHES", lambda token: Span(self._reach(token)), 18, fitted=True),
            Column("USED", _last_use, 10),
            Column("AGE", lambda token: age_label(token.created_at), 4),
        ]
        super().__init__(room, Table(columns, lambda token: token.token_id))
        self._network_names: dict[str, str] = {}

    async def fetch(self) -> list[TokenInfo]:
        self._network_names = {n.network_id: n.network_name for n in await self.accounts.networks()}
        return await self.accounts.tokens()

    def facts(self, row: TokenInfo) -> Facts:
        return {
            "Token": row.name,
            "Id": row.token_id,
            "For": f"a {_KINDS[row.scope]}, in {self._reach(row)}",
            "Last used": local_time(row.last_used_at) if row.last_used_at else "never",
        }

    def _reach(self, token: TokenInfo) -> str:
        network_id = token.network_id
        return self._network_names.get(network_id, network_id) if network_id else "all networks"

    @action("n", "new token", "Create a token", unless=FetchedView.closed_because)
    async def create(self) -> None:
        network_id = self.me.network_id

        async def for_script(reach: str | None, name: str) -> str:
            new = build(NewToken, name=name, network_id=reach)
            return (await self.accounts.create_token(new))[1]

        for_worker = partial(self.accounts.create_worker_token, network_id)
        kinds = [
            ("A script", "It acts as you, in this network.", partial(for_script, network_id)),
            ("A script, anywhere", "It reaches your whole account.", partial(for_script, None)),
            ("An outside worker", "It acts as one node, which gets its name.", for_worker),
        ]
        choices = [
            Choice(what, partial(self._ask_name, note, make), note) for what, note, make in kinds
        ]
        await self.app.push_screen(Picker("New token for", choices))

    async def _ask_name(self, note: str, make: Callable[[str], Awaitable[str]]) -> None:
        async def answer(typed: Typed) -> Secret:
            secret = await make(typed["name"])
            self.reload()
            return Secret(safe_line(f"The token {typed['name']} is ready"), note, secret)

        field = ("Name", Field(id="name"))
        await Ask(self.room, "New token", note, field, answer=answer).open()

    @action("d", "revoke", "Revoke the token", unless=FetchedView.without_row)
    async def revoke(self) -> None:
        if marked := self.table.marked:
            harm = "Whatever uses them is disconnected at once"
            harm += ", this control room too." if any(each.current for each in marked) else "."
            end = self.accounts.revoke_token
            await self.confirm_for_marked("Revoke", "token", lambda t: end(t.token_id), harm)
            return
        token = self.row
        question = (
            "This control room uses it. You are signed out here until you run `anet login`."
            if token.current
            else "Whatever uses it is disconnected at once, and cannot come back with it."
        )
        revoke = Choice(f"Revoke {token.name}", partial(self.accounts.revoke_token, token.token_id))
        await self.confirm(question, revoke, "The token is revoked.")
