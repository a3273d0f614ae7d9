"""The results of payments and reconciliation."""

from hub.protocol.base import Model
from hub.protocol.errors import Reason

_REFUSALS = {
    Reason.OVER_SINGLE_LIMIT: "The price is over the node's limit for one such payment",
    Reason.OVER_AGENT_DAILY_LIMIT: "It would pass what an agent may spend in a day",
    Reason.OVER_DAILY_LIMIT: "It would pass what the node may spend in a day",
    Reason.PAYEE_NOT_ALLOWED: "The seller is not on the node's list of payees",
    Reason.PAYEES_UNREADABLE: "The node's payments.json is broken",
    Reason.QUOTE_ABOVE_CARD_PRICE: "The quote is higher than the price on the seller's signed card",
    Reason.CARD_PRICE_UNAVAILABLE: "The seller's card has no signed price for this skill",
}


class Payment(Model):
    """The result of a payment attempt. If spending limits refused it, nothing was signed."""

    authorization_id: str | None = None
    reused: bool = False
    spend_refusal: Reason | None = None
    limit: str | None = None
    """The setting that is in the way. It must reach the operator alone."""

    @property
    def message(self) -> str | None:
        return f"{_REFUSALS[self.spend_refusal]}." if self.spend_refusal else None


class Reconciliation(Model):
    balance: int
    held: int
    entries: int
    problems: list[str]
