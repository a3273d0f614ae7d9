"""The Payments pane: each node's balance and limits, its ledger, and its payees."""

from anet_tui.tui.panes.base.tabbed_pane import TabbedPane
from anet_tui.tui.panes.payments.balances import BalancesView
from anet_tui.tui.panes.payments.ledger import LedgerView
from anet_tui.tui.panes.payments.payees import PayeesView


class PaymentsPane(TabbedPane):
    VIEWS = (BalancesView, LedgerView, PayeesView)
