"""Setting a node's limits, and granting credit."""

import re
import uuid

from textual.app import ComposeResult
from textual.widgets import Static

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.panes.payments.charts import MEANINGS
from anet_tui.tui.panes.payments.credit_view import NO_REAL_MONEY
from anet_tui.tui.state.jobs import Job
from anet_tui.tui.state.network import NetworkState
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import content, muted
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import CREDITS
from hub.protocol.nodes.models import Node
from hub.protocol.payments.ledger import Grant
from node.payments.limits import LIMITS, PolicyChange, SpendingPolicy


def _credits(text: str, name: str, least: int) -> int:
    if not (re.fullmatch(r"[0-9]{1,19}", text) and least <= int(text) <= CREDITS):
        raise AnetError(
            Reason.INVALID_AMOUNT,
            f"{name} is a whole number of credits, from {least} to 2^63 - 1; correct it.",
        )
    return int(text)


class LimitsForm(Ask):
    def __init__(
        self,
        room: Room,
        node: Node,
        policy: SpendingPolicy,
        then: Job,
        text: str = "In credits; 0 allows none. Only you can see or change these.",
        first: str = LIMITS[0],
    ) -> None:
        async def save(typed: Typed) -> None:
            wanted = {name: _credits(typed[name], name, 0) for name in LIMITS}
            # Only what was edited, so that a change made elsewhere meanwhile stays.
            edited = {name: n for name, n in wanted.items() if n != getattr(policy, name)}
            change = PolicyChange(limits=edited)
            await room.network.client.daemon.market.change_spending(node.id, change)
            tell(room, safe_line(f"Saved the limits of {node.alias}."))
            self.close()
            await then()

        fields = [(name, Field(str(getattr(policy, name)), id=name)) for name in LIMITS]
        super().__init__(room, f"Limits of {node.alias}", text, *fields, answer=save)
        self.first = first

    def row(self, name: str) -> ComposeResult:
        yield from super().row(name)
        yield Static(content(muted(MEANINGS[name])), classes="hint")


def cannot_grant(network: NetworkState) -> str | None:
    if network.me is None:
        return network.unloaded
    return None if network.me.hub_admin else "Only the hub's admin can grant credit; ask them."


def grant_form(room: Room, alias: str, then: Job | None = None) -> Ask:
    reference = str(uuid.uuid4())  # So sending the form again after a lost reply grants once.

    async def grant(typed: Typed) -> None:
        amount, node = _credits(typed["amount"], "Amount", 1), typed["node"]
        await room.network.hub.grant(build(Grant, node=node, amount=amount, reference=reference))
        tell(room, safe_line(f"Granted {counted(amount, 'credit')} to {node}."))
        form.close()
        if then:
            await then()

    form = Ask(
        room,
        "Grant credit",
        NO_REAL_MONEY,
        ("Amount", Field(id="amount")),
        ("To", Field(alias, "a node of this network, or any AID on the hub", id="node")),
        answer=grant,
    )
    return form
