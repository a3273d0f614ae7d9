"""Credit: what each node has and may spend, where it went, and whom it may go to."""

from anet_tui.tui.panes.base.tabbed_pane import TabbedPane
from anet_tui.tui.panes.payments.balances import BalancesView
from anet_tui.tui.panes.payments.ledger import LedgerView
from anet_tui.tui.panes.payments.payees import PayeesView


class PaymentsPane(TabbedPane):
    VIEWS = (BalancesView, LedgerView, PayeesView)
