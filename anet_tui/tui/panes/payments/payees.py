"""The Payees view: the sellers that a node may pay without asking the user."""

from functools import partial
from typing import NamedTuple

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.dialogs.choose import Choice
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.input.actions import daemon_action
from anet_tui.tui.panes.base.fetched_view import Facts
from anet_tui.tui.panes.payments.accounts import accounts, name_of
from anet_tui.tui.panes.payments.credit_view import CreditView
from anet_tui.tui.widgets.fields import Field, Selector
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.nodes.models import Node
from node.payments.limits import PolicyChange


class Payee(NamedTuple):
    payer: Node
    aid: str
    alias: str | None


_COLUMNS: list[Column[Payee]] = [
    Column("NODE", lambda row: Span(row.payer.alias, "bold"), 20, fitted=True),
    Column("MAY PAY", lambda row: Span(row.alias or "elsewhere"), 20, fitted=True),
    Column("AID", lambda row: muted(row.aid)),
]


def _without_payer(view: "PayeesView") -> str | None:
    missing = None if view.payers else "No node of yours runs on this machine."
    return view.closed_because() or missing


class PayeesView(CreditView[Payee]):
    TITLE = "Payees"
    EMPTY = "No node on this machine has a payee, so every quote waits for you."
    ABOUT = (
        "By itself, or on its agent's word, a node pays only its payees: within its limits, and "
        "no more than the price on their signed card. You can pay anyone."
    )

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda row: (row.payer.id, row.aid)))
        self.payers: dict[str, str] = {}
        """Aliases by id."""

    async def fetch(self) -> list[Payee]:
        found = [(a.node, a.spending) for a in await accounts(self.network) if a.spending]
        self.payers = {node.id: node.alias for node, _ in found}
        return [
            Payee(node, aid, name_of(self.network, aid))
            for node, spending in found
            for aid in spending.policy.payees
        ]

    def facts(self, row: Payee) -> Facts:
        return {"Payee": row.alias or "not in this network", "AID": row.aid, "Of": row.payer.alias}

    @daemon_action("n", "add", "Let a node pay someone without you", unless=_without_payer)
    async def add(self) -> None:
        async def add(typed: Typed) -> None:
            entry = await self.network.hub.entry(typed["payee"])
            change = PolicyChange(add_payees=[entry.aid])
            await self.network.client.daemon.market.change_spending(typed["node"], change)
            self.done(safe_line(f"{entry.alias or entry.aid} is a payee now."))

        fields = (
            ("Node", Selector(self.payers, id="node")),
            ("May pay", Field("", "a node of this network, or a published AID", id="payee")),
        )
        await Ask(self.room, "Add a payee", self.ABOUT, *fields, answer=add).open()

    @daemon_action("d", "remove", "Remove the payee", unless=lambda view: view.without_row())
    async def remove_payee(self) -> None:
        payer, aid, alias = self.row
        market, change = self.network.client.daemon.market, PolicyChange(remove_payees=[aid])
        await self.confirm(
            f"Quotes that {payer.alias} gets from {alias or aid} will wait for you.",
            Choice("Remove the payee", partial(market.change_spending, payer.id, change)),
            "The payee is removed.",
        )
