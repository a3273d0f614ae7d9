"""The Rules view: what agents may do without asking, and each node's allowed and denied peers."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from anet_tui.tui.dialogs.choose import Choice
from anet_tui.tui.input.actions import action
from anet_tui.tui.panes.approvals.case import named
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.state.jobs import Job, attempt
from anet_tui.tui.state.network import is_fresh_start
from anet_tui.tui.widgets.blocks import Block, Exact, note
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.approvals import Rule
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.nodes.models import Node, NodeStatus

_PEER_RULES = {
    "trust": ("trusted", "Its tasks run without your approval."),
    "allow": ("allowed", "Its tasks run without your approval, if the node can only answer."),
    "deny": ("denied", "Its tasks are rejected."),
}


class RuleRow(NamedTuple):
    id: str
    node: str
    kind: str
    holds: str
    shown: str
    exact: str
    meaning: str
    remove: Job


_COLUMNS: list[Column[RuleRow]] = [
    Column("NODE", lambda row: Span(row.node, "bold"), 16, fitted=True),
    Column("KIND", lambda row: Span(row.kind), 7, fitted=True),
    Column("HOLDS", lambda row: Span(row.holds), 16, fitted=True),
    Column("FOR", lambda row: named(row.shown)),
]


class RulesView(FetchedView[RuleRow]):
    TITLE = "Rules"
    MARKS = True
    ABOUT = (
        "A rule answers for you from now on. In Waiting, {queue.permission_allow_always:A} "
        "makes one."
    )
    EMPTY = "There are no rules."

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda row: row.id))
        self._rules: list[RuleRow] = []
        self._peer_rows: dict[str, list[RuleRow]] = {}
        self._unread: set[str] = set()

    def notice(self, event: Event) -> None:
        # Not on a node's events: reading its peers may itself cause one.
        if is_fresh_start(event):
            self.reload()

    async def fetch(self) -> Sequence[RuleRow]:
        network = self.network
        rules = [self._rule(rule) for rule in await network.hub.rules()]
        names = {m.user_id: m.username for m in await self.accounts.members(self.me.network_id)}
        names |= {n.aid: f"{n.alias} ({n.owner})" for n in network.nodes.values() if n.aid}
        mine = [n for n in network.nodes.values() if n.aid and network.is_mine(n.owner_id)]
        self._unread = {node.alias for node in mine if node.status is NodeStatus.OFFLINE}
        self._peer_rows = {node.id: self._peer_rows.get(node.id, []) for node in mine}
        self._rules = rules
        for node in mine:  # Each has its own list, and a slow one must not hold up the rest.
            if node.alias not in self._unread:
                attempt(self, partial(self._load_peers, node, names))
        return self._all()

    def _all(self) -> list[RuleRow]:
        rows = [*self._rules, *(row for rows in self._peer_rows.values() for row in rows)]
        return sorted(rows, key=lambda row: row.node.casefold())

    async def _load_peers(self, node: Node, names: dict[str, str]) -> None:
        self._peer_rows[node.id] = await self._peers(node, names)
        self._rows = self._all()
        self.redraw()

    def _rule(self, rule: Rule) -> RuleRow:
        covered = "All that starts like this" if rule.wildcard else "Exactly this"
        return RuleRow(
            rule.id,
            rule.node,
            "tool" if rule.kind == "other" else rule.kind,
            "one conversation" if rule.context_id else "always",
            rule.pattern,
            rule.pattern,
            f"{covered} is allowed.",
            partial(self.network.hub.remove_rule, rule.id),
        )

    async def _peers(self, node: Node, names: dict[str, str]) -> list[RuleRow]:
        change = partial(self.network.client.change_inbound, node.id)
        try:
            peers = (await change(InboundChange())).peers
        except AnetError:
            self._unread.add(node.alias)
            return []
        return [
            RuleRow(
                f"{node.id} {peer}",
                node.alias,
                "peer",
                _PEER_RULES[standing][0],
                names.get(peer, peer),
                peer,
                _PEER_RULES[standing][1],
                partial(change, InboundChange(peers={peer: None})),
            )
            for peer, standing in peers.items()
        ]

    def facts(self, row: RuleRow) -> Facts:
        return {"Node": row.node, "Kind": row.kind, "Holds": row.holds, "For": row.shown}

    def document(self) -> list[Block]:
        row = self.table.selected
        blocks: list[Block] = [note(row.meaning, ""), Exact(row.exact)] if row else []
        if self._unread:
            names = ", ".join(sorted(self._unread))
            warning = f"The peers of {names} are not listed: it does not answer."
            blocks.append(note(warning, "$warning"))
        return blocks if row else [*super().document(), *blocks]

    @action("d", "remove", "Remove the rule", unless=FetchedView.without_row)
    async def remove_rule(self) -> None:
        if self.table.marked:
            harm = "These nodes lose the marked rules."
            await self.confirm_for_marked("Remove", "rule", lambda row: row.remove(), harm)
            return
        row = self.row
        question = f"{row.node} loses its rule for {named(row.shown[:200]).text}."
        await self.confirm(question, Choice("Remove the rule", row.remove), "The rule is removed.")
