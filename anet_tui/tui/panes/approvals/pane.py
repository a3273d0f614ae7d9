"""What waits for the user, and what no longer has to."""

from anet_tui.tui.panes.approvals.queue import QueueView
from anet_tui.tui.panes.approvals.rules import RulesView
from anet_tui.tui.panes.base.tabbed_pane import TabbedPane


class ApprovalsPane(TabbedPane):
    VIEWS = (QueueView, RulesView)
