"""The dialog to pay a quote, or to fix the limits or missing credit that block it."""

from collections.abc import Awaitable, Callable
from functools import partial

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.dialogs.dialog import Dialog
from anet_tui.tui.panes.payments.accounts import account_of, spent_today
from anet_tui.tui.panes.payments.charts import MEANINGS
from anet_tui.tui.panes.payments.forms import LimitsForm, cannot_grant, grant_form
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Node
from node.payments.limits import limits_in_the_way

Terms = dict[str, tuple[Span, ...]]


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
