"""Check the hub's quote against the price on the seller's signed card."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.cards import signed_prices, verify_card
from hub.protocol.identity.signing import Keys
from hub.protocol.nodes.directory import Entry
from hub.protocol.tasks.models import TaskSummary


class PriceCheck(NamedTuple):
    objection: Reason | None
    """Only the operator may overlook it."""
    signed: int | None = None
    card_problem: str | None = None


async def check_price(task: TaskSummary, entry_of: Callable[[str], Awaitable[Entry]]) -> PriceCheck:
    try:
        entry = await entry_of(task.node_aid or "")
        verify_card(entry.card or {}, Keys(entry.key_log, task.node_aid))
    except AnetError as error:
        if error.transient:
            raise
        return PriceCheck(Reason.CARD_PRICE_UNAVAILABLE, card_problem=error.message)
    signed = signed_prices(entry.card or {}).get(task.skill or "")
    if signed is None:
        return PriceCheck(Reason.CARD_PRICE_UNAVAILABLE)
    return PriceCheck(Reason.QUOTE_ABOVE_CARD_PRICE if (task.price or 0) > signed else None, signed)
