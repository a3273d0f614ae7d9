"""The Approvals pane: the requests that wait for the user, and the saved rules."""

from anet_tui.tui.panes.approvals.queue import QueueView
from anet_tui.tui.panes.approvals.rules import RulesView
from anet_tui.tui.panes.base.tabbed_pane import TabbedPane


class ApprovalsPane(TabbedPane):
    VIEWS = (QueueView, RulesView)
