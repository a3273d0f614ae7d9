"""The dialogs to pay a quote, to set a node's limits, and to grant credit."""

import uuid
from collections.abc import Awaitable, Callable
from functools import partial

from textual.app import ComposeResult
from textual.widgets import Static

from anet_tui.formatting.amounts import credits_in
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.dialogs.dialog import Dialog
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.panes.payments.accounts import account_of, spent_today
from anet_tui.tui.panes.payments.charts import MEANINGS
from anet_tui.tui.panes.payments.credit_view import NO_REAL_MONEY
from anet_tui.tui.state.jobs import Job
from anet_tui.tui.state.network import NetworkState
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, muted
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Node
from hub.protocol.payments.ledger import Grant
from node.payments.limits import LIMITS, PolicyChange, SpendingPolicy, limits_in_the_way

Terms = dict[str, tuple[Span, ...]]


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
            wanted = {name: credits_in(typed[name], name, 0) for name in LIMITS}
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
        amount, node = credits_in(typed["amount"], "Amount", 1), typed["node"]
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


async def offer_to_pay(
    room: Room, terms: Terms, price: int, pay: Callable[[Node], Awaitable[None]], payer: Node
) -> None:
    """Ask the user to confirm a payment. Changing a limit or credit only reopens this dialog."""
    _, funds, spending, problem = await account_of(room.network, payer)
    if spending is None:
        raise AnetError(Reason.BAD_CONFIG, problem or "")
    again = partial(offer_to_pay, room, terms, price, pay, payer)
    alias, amount = safe_line(payer.alias), counted(price, "credit")
    spent = spent_today(spending).total
    means = muted(f", which has {funds.balance:,} and has spent {spent:,} today")
    question = [
        span
        for name, value in {**terms, "From": (Span(alias, "bold"), means)}.items()
        for span in (muted(f"{name:<10}"), *value, Span("\n"))
    ]

    def opens(dialog: Callable[[], Dialog]) -> Callable[[], Awaitable[None]]:
        return lambda: room.app.push_screen(dialog())

    obstacles, choices = [], []
    blocking = limits_in_the_way(spending.policy, "manual", price, spent_today(spending))
    if limits := [blocked.limit for blocked in blocking if blocked.limit]:
        obstacles += [
            f"{name} is in the way: it is {getattr(spending.policy, name):,}, for {MEANINGS[name]}."
            for name in limits
        ]
        text = f"{amount}, on top of {spent:,} today, would pass {' and '.join(limits)}."
        form = partial(LimitsForm, room, payer, spending.policy, again, text, limits[0])
        choices.append(Choice("Change the limits", opens(form), "You confirm the payment after"))
    if funds.balance < price:
        refusal = cannot_grant(room.network)
        obstacles.append(f"{alias} has too little credit. {refusal or ''}")
        if not refusal:
            grant = partial(grant_form, room, payer.alias, again)
            choices.append(Choice("Grant credit", opens(grant), "You confirm the payment after"))
    if obstacles:
        question += [Span(f"\n✗ {obstacle}", "$warning") for obstacle in obstacles]
    else:
        question.append(muted("\nThe hub holds it, and returns it unless the task completes."))
        choices.append(Choice(f"Pay {amount}", partial(pay, payer), "No real money moves"))
    await room.app.push_screen(Confirm("Pay this quote?", question, *choices))
