"""The credit balance on the hub of each of the user's nodes."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.widget import Widget

from anet_tui.tui.input.app_protocol import app_of
from anet_tui.tui.state.jobs import Coalesced
from hub.protocol.errors import AnetError
from hub.protocol.nodes.models import Node
from hub.protocol.payments.ledger import Balance, LedgerQuery
from hub.protocol.tasks.models import TaskSummary

if TYPE_CHECKING:
    from anet_tui.tui.state.network import NetworkState


class Credits:
    def __init__(self, owner: Widget, network: "NetworkState", changed: Callable[[], None]) -> None:
        self.version = 0
        """Rises whenever credit may have moved."""
        self._balances: dict[str, Balance] = {}
        self._app = app_of(owner)
        self._network = network
        self._changed = changed
        self._known: set[str] = set()
        self._stale: set[str] = set()
        self._refresh = Coalesced(owner, self._load, pause=0.2)

    @property
    def holders(self) -> dict[str, Node]:
        """The user's nodes, by AID. The hub shows a balance only to the node's owner."""
        nodes = self._network.nodes.values()
        return {n.aid: n for n in nodes if n.aid and self._network.is_mine(n.owner_id)}

    @property
    def total(self) -> int:
        return sum(each.balance for aid, each in self._balances.items() if aid in self._known)

    def reload(self) -> None:
        self._mark(set(self.holders))

    def nodes_changed(self) -> None:
        before, self._known = self._known, set(self.holders)
        self._mark(self._known - before)

    def notice(self, task: TaskSummary) -> None:
        """Reload the balances that a paid task affects. Holds have no event of their own."""
        if task.payer:
            self._mark({aid for aid in (task.payer, task.node_aid) if aid and aid in self._known})

    def _mark(self, aids: set[str]) -> None:
        if aids:
            self._stale |= aids
            self._refresh.request()

    async def _load(self) -> None:
        stale, self._stale = self._stale, set()
        for aid, node in self.holders.items():
            if aid in stale:
                await self._app.input_priority.key_drawn.wait()
                try:
                    query = LedgerQuery(node=node.id, limit=0)
                    self._balances[aid] = await self._network.hub.balance(query)
                except AnetError:  # The pane says why, and a new connection asks again.
                    self._balances.pop(aid, None)
        self.version += 1
        self._changed()
