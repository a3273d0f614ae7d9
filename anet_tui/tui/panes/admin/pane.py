"""People, invites, tokens, the audit log, networks, the gateway and accounts, each as a view."""

from anet_tui.tui.panes.admin.accounts import AccountsView
from anet_tui.tui.panes.admin.audit import AuditView
from anet_tui.tui.panes.admin.gateway import GatewayView
from anet_tui.tui.panes.admin.invites import InvitesView
from anet_tui.tui.panes.admin.members import MembersView
from anet_tui.tui.panes.admin.networks import NetworksView
from anet_tui.tui.panes.admin.tokens import TokensView
from anet_tui.tui.panes.base.tabbed_pane import TabbedPane


class AdminPane(TabbedPane):
    VIEWS = (
        MembersView,
        InvitesView,
        TokensView,
        AuditView,
        NetworksView,
        GatewayView,
        AccountsView,
    )
