"""The network's members, and their roles."""

from functools import partial

from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.input.actions import action
from anet_tui.tui.panes.admin.invites import ROLE_NOTES, invite_picker
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.state.rights import lacks_role
from anet_tui.tui.widgets.labels import age_label, local_time
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.accounts.models import Member, Role


def _cannot_remove(view: "MembersView") -> str | None:
    return view.without_row() or (
        "A network keeps its owner." if view.row.role is Role.OWNER else None
    )


def _cannot_change_role(view: "MembersView") -> str | None:
    return lacks_role(view.network, Role.OWNER, "change roles") or _cannot_remove(view)


class MembersView(FetchedView[Member]):
    TITLE = "Members"
    ABOUT = "A task for another member's node is held until that member approves it."

    def __init__(self, room: Room) -> None:
        columns: list[Column[Member]] = [
            Column("MEMBER", self._username, 30, fitted=True),
            Column("ROLE", lambda member: Span(member.role), 6),
            Column("NAME", lambda member: muted(member.display_name or "")),
            Column("NODES", lambda member: Span(str(self._node_count(member) or "-")), 5),
            Column("SINCE", lambda member: age_label(member.joined_at), 5),
        ]
        super().__init__(room, Table(columns, lambda member: member.user_id))

    def closed_because(self) -> str | None:
        return lacks_role(self.network, Role.ADMIN, "see the members")

    async def fetch(self) -> list[Member]:
        return await self.accounts.members(self.me.network_id)

    def facts(self, row: Member) -> Facts:
        return {
            "Member": row.username,
            "Name": row.display_name,
            "Role": f"{row.role}: {ROLE_NOTES[row.role]}",
            "Joined": local_time(row.joined_at),
        }

    def _username(self, member: Member) -> Span:
        return Span(member.username + " (you)" * self.network.is_mine(member.user_id), "bold")

    def _node_count(self, member: Member) -> int:
        return sum(node.owner_id == member.user_id for node in self.network.nodes.values())

    @action(
        "n", "invite", "Invite a member, or a machine of yours", unless=FetchedView.closed_because
    )
    async def invite(self) -> None:
        await self.app.push_screen(invite_picker(self.room))

    @action("r", "role", "Change the member's role", unless=_cannot_change_role)
    async def change_role(self) -> None:
        member, network_id = self.row, self.me.network_id

        async def make(role: Role) -> None:
            await self.accounts.set_role(network_id, member.user_id, role)
            tell(self.room, f"{member.username} is now {role}.")

        choices = [
            Choice(f"Make {role}", partial(make, role), note)
            for role, note in ROLE_NOTES.items()
            if role not in (member.role, Role.OWNER)
        ]
        question = f"The role of {member.username} is {member.role}."
        await self.app.push_screen(Confirm("Change the role?", question, *choices))

    @action("d", "remove", "Remove the member, with their nodes", unless=_cannot_remove)
    async def remove_member(self) -> None:
        member = self.row
        remove = partial(self.accounts.remove_member, self.me.network_id, member.user_id)
        nodes = counted(self._node_count(member), "node")
        await self.confirm(
            f"This ends their access, and deletes their {nodes} here with any open tasks.",
            Choice(f"Remove {member.username}", remove),
            f"Removed {member.username}.",
        )
