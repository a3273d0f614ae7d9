"""A view that is loaded again when credit moves."""

from anet_tui.tui.panes.base.fetched_view import FetchedView
from anet_tui.tui.state.clock import today
from anet_tui.tui.state.rights import lacks_role
from anet_tui.tui.widgets.table import Row
from hub.protocol.accounts.models import Role
from hub.protocol.events import Event

NO_REAL_MONEY = "Credits are whole numbers on this hub's books; no real money moves."


class CreditView(FetchedView[Row]):
    _loaded_for: object = None

    def closed_because(self) -> str | None:
        return lacks_role(self.network, Role.MEMBER, "hold credit")

    def notice(self, event: Event) -> None:
        """Ignore hub events, since `network.credits` already reacts to the relevant ones."""

    def network_changed(self) -> None:
        super().network_changed()
        credits = self.network.credits
        now = (credits.version, today(), [node.alias for node in credits.holders.values()])
        if now != self._loaded_for:
            self._loaded_for = now
            self.reload()
