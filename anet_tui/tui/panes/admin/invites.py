"""List the invites that can still be used, and make new ones."""

from functools import partial

from anet_tui.client import join_line
from anet_tui.settings import HomeConfig
from anet_tui.tui.dialogs.choose import Choice, Picker
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.dialogs.secret import Secret
from anet_tui.tui.input.actions import action
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.state.rights import lacks_role
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.labels import local_time
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.accounts.models import Invite, NewInvite, Role
from hub.protocol.base import build

ROLE_NOTES = {
    Role.MEMBER: "runs nodes and sends tasks",
    Role.VIEWER: "watches, and changes nothing",
    Role.ADMIN: "also reads every task, invites and removes",
    Role.OWNER: "an admin who also changes roles",
}


def invite_picker(room: Room) -> Picker:
    obstacle = lacks_role(room.network, Role.ADMIN, "invite people")

    async def ask(role: Role | None) -> None:
        if role and obstacle:
            tell(room, obstacle, "warning")
        else:
            await room.app.push_screen(_member_form(room, role) if role else _machine_form(room))

    people = [
        Choice(f"A new {role}", partial(ask, role), obstacle or note, "$muted" if obstacle else "")
        for role, note in ROLE_NOTES.items()
        if role is not Role.OWNER
    ]
    machine = Choice("A machine of mine", partial(ask, None), "signs in as you", "")
    return Picker("Invite", [machine, *people])


def _machine_form(room: Room) -> Ask:
    async def make(typed: Typed) -> Secret:
        text = "Run this on your other machine within an hour. It signs in as you; keep it private."
        return await _line(room, NewInvite(machine=True), typed, text)

    text = "The line works once, for an hour."
    return Ask(room, "Invite a machine of yours", text, _address(), answer=make, optional=["url"])


def _member_form(room: Room, role: Role) -> Ask:
    async def make(typed: Typed) -> Secret:
        new = build(NewInvite, role=role, max_uses=typed["uses"], expires_days=typed["days"])
        return await _line(room, new, typed, f"Whoever runs this joins as {role}.")

    return Ask(
        room,
        f"Invite a new {role}",
        "How many people may use the line (-1 for any number), and for how long?",
        ("People", Field("1", id="uses")),
        ("Days", Field("7", id="days")),
        _address(),
        answer=make,
        optional=["url"],
    )


def _address() -> tuple[str, Field]:
    return "Hub address", Field("", "only if they reach it by another, such as a proxy's", "url")


async def _line(room: Room, new: NewInvite, typed: Typed, text: str) -> Secret:
    url = build(HomeConfig, hub=typed["url"] or None).hub
    made = await join_line.invite(room.network.client, new, url)
    return Secret("The invite is ready", text, made.line, made.warning)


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
        machine = f"a machine that signs in as {row.created_by}"
        return {
            "Invite": row.invite_id,
            "For": f"a new {row.role}" if row.role else machine,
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
