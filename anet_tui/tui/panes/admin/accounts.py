"""The hub's accounts with their storage, for its admin. Anyone else sees their own."""

from collections.abc import Awaitable, Callable
from functools import partial

from anet_tui.formatting.values import account_state, counted
from anet_tui.tui.dialogs.choose import Choice
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.input.actions import action
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.labels import local_time
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.accounts.models import Account
from hub.protocol.accounts.storage import quota_in, quota_text, size_text


def _not_the_admin(view: "AccountsView") -> str | None:
    return view.closed_because() or (
        None if view.me.hub_admin else "Only the hub's admin can change accounts."
    )


def _cannot_change(view: "AccountsView") -> str | None:
    return _not_the_admin(view) or view.without_row()


def _cannot_shut_out(view: "AccountsView") -> str | None:
    return _cannot_change(view) or ("A hub keeps its admin." if view.row.hub_admin else None)


def _stored(account: Account) -> Span:
    return Span(size_text(account.used), "$error" if account.full else "")


class AccountsView(FetchedView[Account]):
    TITLE = "Accounts"
    ABOUT = "Past its quota, an account's new work is refused. Pruning gives the room back."

    def __init__(self, room: Room) -> None:
        columns: list[Column[Account]] = [
            Column("ACCOUNT", lambda account: Span(account.username, "bold"), 30, fitted=True),
            Column("STATE", lambda account: Span(account_state(account)), 8),
            Column("STORED", _stored, 10),
            Column("QUOTA", lambda account: muted(quota_text(account.quota))),
        ]
        super().__init__(room, Table(columns, lambda account: account.user_id))
        self._default_quota: str | None = None

    async def fetch(self) -> list[Account]:
        if not self.me.hub_admin:
            self._default_quota = None
            return [await self.accounts.own()]
        found = await self.accounts.all()
        self._default_quota = quota_text(found.default_quota)
        return found.accounts

    def facts(self, row: Account) -> Facts:
        return {
            "Account": row.username,
            "State": account_state(row),
            "Stored": row.text,
            "Default": self._default_quota,
            "Nodes": str(row.nodes),
            "Sponsor": row.sponsor,
            "Made": local_time(row.created_at),
        }

    @action("e", "quota", "Set the account's quota", unless=_cannot_change)
    async def set_quota(self) -> None:
        user_id = self.row.user_id

        async def answer(typed: Typed) -> None:
            account = await self.accounts.set_quota(user_id, quota_in(typed["quota"]))
            self.done(f"{account.username} stores {account.text}.")

        text = "A size such as 500M or 10G, `none` for no limit, or `default`."
        await self._ask(f"The quota of {self.row.username}", text, "Quota", answer)

    @action("E", "default quota", "Set the default quota", unless=_not_the_admin, footer=False)
    async def set_default_quota(self) -> None:
        async def answer(typed: Typed) -> None:
            await self.accounts.set_default_quota(quota_in(typed["quota"]))
            self.done("The default quota is set.")

        text = "For accounts with none of their own: a size such as 10G, or `none` for no limit."
        await self._ask("The default quota", text, "Quota", answer)

    @action("x", "disable/enable", "Disable the account, or enable it", unless=_cannot_shut_out)
    async def switch(self) -> None:
        name, user_id = self.row.username, self.row.user_id
        if self.row.disabled:
            choice = Choice(f"Enable {name}", partial(self.accounts.enable, user_id))
            await self.confirm("All their tokens work again.", choice, f"Enabled {name}.")
        else:
            choice = Choice(f"Disable {name}", partial(self.accounts.disable, user_id))
            harm = "This shuts out their machines, nodes and schedules. Nothing is deleted."
            await self.confirm(harm, choice, f"Disabled {name}.")

    @action("d", "delete", "Delete the account, with all that it sent", unless=_cannot_shut_out)
    async def delete_account(self) -> None:
        account = self.row
        await self.confirm(
            f"This deletes their {counted(account.nodes, 'node')}, and their tasks, messages and "
            "files, for good.",
            Choice(f"Delete {account.username}", partial(self.accounts.delete, account.user_id)),
            f"Deleted {account.username}.",
        )

    @action("i", "assign AID", "Give it a deleted node's AID", unless=_cannot_change, footer=False)
    async def assign_aid(self) -> None:
        account = self.row

        async def answer(typed: Typed) -> None:
            await self.accounts.assign_aid(typed["aid"], account.user_id)
            self.done(f"{account.username} can enrol that node.")

        text = "Its credit and its standing with peers go with it. They also need its key."
        await self._ask(f"Give {account.username} an AID", text, "AID", answer)

    @action(
        "c",
        "clear uploads",
        "Remove your uploads that no task has",
        unless=FetchedView.closed_because,
    )
    async def clear_uploads(self) -> None:
        async def clear() -> None:
            cleared = await self.accounts.clear_uploads()
            self.done(f"Removed {counted(cleared.files, 'unused upload')}.")

        attempt(self.room, clear)

    async def _ask(
        self, title: str, text: str, label: str, answer: Callable[[Typed], Awaitable[None]]
    ) -> None:
        await Ask(self.room, title, text, (label, Field(id=label.lower())), answer=answer).open()
