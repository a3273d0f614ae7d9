"""What each of the user's nodes has, has spent, and may spend."""

from anet_tui.tui.input.actions import action, daemon_action, keyed
from anet_tui.tui.panes.base.fetched_view import Facts
from anet_tui.tui.panes.payments.accounts import NodeAccount, accounts, spent_today
from anet_tui.tui.panes.payments.charts import chart, limit_lines
from anet_tui.tui.panes.payments.credit_view import NO_REAL_MONEY, CreditView
from anet_tui.tui.panes.payments.forms import LimitsForm, cannot_grant, grant_form
from anet_tui.tui.widgets.blocks import GAP, Block, Heading, note
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column, Table


def _amount(credits: int, tone: str) -> Span:
    return Span(f"{credits:,}", tone if credits else "$muted")


def _today(account: NodeAccount) -> Span:
    if (spending := account.spending) is None:
        return muted("not known here")
    used, limit = spent_today(spending).total, spending.policy.daily_max
    return Span(f"{used:,} of {limit:,}", "" if used else "$muted")


def _payees(account: NodeAccount) -> Span:
    return muted(str(len(account.spending.policy.payees)) if account.spending else "-")


_COLUMNS: list[Column[NodeAccount]] = [
    Column("NODE", lambda account: Span(account.node.alias, "bold"), 24, fitted=True),
    Column("BALANCE", lambda account: _amount(account.funds.balance, "bold"), 25, fitted=True),
    Column("HELD", lambda account: _amount(account.funds.held, "$warning"), 25, fitted=True),
    Column("SPENT TODAY", _today),
    Column("PAYEES", _payees, 6),
]


class BalancesView(CreditView[NodeAccount]):
    TITLE = "Balances"
    EMPTY = "You have no nodes, and only a node holds credit. {room.show_nodes:2} goes to Nodes."
    ABOUT = (
        f"{NO_REAL_MONEY} A node earns them with a priced skill (`anet skill add`), and spends "
        "them on other nodes' skills, within limits that start at 0."
    )

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda account: account.node.id))

    async def fetch(self) -> list[NodeAccount]:
        return await accounts(self.network)

    def facts(self, row: NodeAccount) -> Facts:
        return {"Node": row.node.alias}

    def place(self) -> str:
        return "credits: no real money moves"

    def document(self) -> list[Block]:
        if (account := self.table.selected) is None:
            return super().document()
        if (spending := account.spending) is None:
            return [note(account.problem or "", "$warning")]
        limits = [Heading("Limits"), *limit_lines(spending)]
        has_spent = any(spent.total for spent in spending.days.values())
        if has_spent or account.funds.balance or account.funds.held:
            return [*limits, *([GAP] if self.roomy else []), *chart(spending)]
        source = (
            "The hub's admin grants it."
            if cannot_grant(self.network)
            else keyed("{balances.grant:n} grants some.")
        )
        return [note(f"It has no credit. {source}", ""), GAP, note(self.ABOUT), GAP, *limits]

    @daemon_action(
        "l enter",
        "limits",
        "Change the node's spending limits",
        unless=lambda view: view.without_row() or view.row.problem,
    )
    async def change_limits(self) -> None:
        account = self.row
        assert account.spending, "the action's `unless` rules this out"

        async def reload() -> None:
            self.reload()

        form = LimitsForm(self.room, account.node, account.spending.policy, reload)
        await self.app.push_screen(form)

    @action(
        "n",
        "grant",
        "Grant credit, as the hub's admin",
        unless=lambda view: cannot_grant(view.network),
    )
    async def grant(self) -> None:
        account = self.table.selected
        await self.app.push_screen(grant_form(self.room, account.node.alias if account else ""))
