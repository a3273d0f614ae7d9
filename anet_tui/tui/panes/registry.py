"""`PANES`, the list of panes. Each is imported only when it is first opened."""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from anet_tui.tui.panes.base.pane import Pane


class PaneInfo(NamedTuple):
    key: str
    name: str
    title: str
    factory: str
    short_title: str = ""
    """For a line that has no room for every title."""

    def load(self) -> "type[Pane]":
        kind: type[Pane] = pkgutil.resolve_name(self.factory)
        return kind


PANES = (
    PaneInfo("1", "overview", "Overview", "anet_tui.tui.panes.overview.pane:OverviewPane"),
    PaneInfo("2", "nodes", "Nodes", "anet_tui.tui.panes.nodes.pane:NodesPane"),
    PaneInfo("3", "tasks", "Tasks", "anet_tui.tui.panes.tasks.pane:TasksPane"),
    PaneInfo("4", "messages", "Messages", "anet_tui.tui.panes.messages.pane:MessagesPane", "Msgs"),
    PaneInfo("5", "chat", "Chat", "anet_tui.tui.panes.chat.pane:ChatPane"),
    PaneInfo("6", "approvals", "Approvals", "anet_tui.tui.panes.approvals.pane:ApprovalsPane"),
    PaneInfo("7", "payments", "Payments", "anet_tui.tui.panes.payments.pane:PaymentsPane", "Pay"),
    PaneInfo("8", "channels", "Channels", "anet_tui.tui.panes.channels.pane:ChannelsPane", "Chan"),
    PaneInfo("9", "admin", "Admin", "anet_tui.tui.panes.admin.pane:AdminPane"),
)
