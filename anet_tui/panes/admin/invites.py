"""The invites that can still be used."""

from functools import partial

from anet_tui.panes.admin.inviting import invite_picker
from anet_tui.panes.view import Facts, FetchedView
from anet_tui.room.actions import action
from anet_tui.room.labels import local_time
from anet_tui.room.spans import Span, muted
from anet_tui.screens.choose import Choice
from anet_tui.screens.room import Room
from anet_tui.widgets.table import Column, Table
from hub.protocol.accounts import Invite


def _used(invite: Invite) -> str:
    return f"{invite.uses} of {invite.max_uses if invite.max_uses > 0 else 'any'}"


def _expiry(invite: Invite) -> str:
    return local_time(invite.expires_at) if invite.expires_at else "never"


_COLUMNS: list[Column[Invite]] = [
    Column("FOR", lambda invite: Span(invite.role or "machine", "bold"), 7),
    Column("BY", lambda invite: Span(invite.created_by)),
    Column("USED", lambda invite: Span(_used(invite)), 18, fitted=True),
    Column("EXPIRES", lambda invite: muted(_expiry(invite)), 19, fitted=True),
]


class InvitesView(FetchedView[Invite]):
    TITLE = "Invites"
    MARKS = True
    EMPTY = "No invite is open. Press {invites.invite:n} to invite a member, or a machine of yours."
    ABOUT = "An invite's line is shown only when it is made. Admins see all invites, others theirs."

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda invite: invite.invite_id))

    async def fetch(self) -> list[Invite]:
        return await self.accounts.invites(self.me.network_id)

    def facts(self, row: Invite) -> Facts:
        return {
            "Invite": row.invite_id,
            "For": f"a new {row.role}"
            if row.role
            else f"a machine that signs in as {row.created_by}",
            "Made": f"{local_time(row.created_at)} by {row.created_by}",
            "Expires": _expiry(row),
        }

    @action(
        "n", "invite", "Invite a member, or a machine of yours", unless=FetchedView.closed_because
    )
    async def invite(self) -> None:
        await self.app.push_screen(invite_picker(self.room))

    @action("d", "withdraw", "Withdraw the invite", unless=FetchedView.without_row)
    async def withdraw(self) -> None:
        async def revoke(invite: Invite) -> None:
            await self.accounts.revoke_invite(self.me.network_id, invite.invite_id)

        if self.table.marked:
            await self.confirm_for_marked("Withdraw", "invite", revoke, "Their lines stop working.")
            return
        await self.confirm(
            "Its line stops working. Whoever has used it already stays.",
            Choice("Withdraw the invite", partial(revoke, self.row)),
            "The invite is withdrawn.",
        )
