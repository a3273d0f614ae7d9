"""Quotes in x402 format, and the signed orders that spend a node's credit."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, StringConstraints, ValidationError

from hub.protocol.base import Model, Name, invalid_input
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.signing import Keys
from hub.protocol.tasks.models import TaskSummary

AUTHORIZATION_SECONDS = 300

# Text, since canonical JSON has no integers past 2^53.
Amount = Annotated[str, StringConstraints(pattern=r"^[1-9][0-9]{0,18}$")]

_X402_STATUS = {
    "required": "payment-required",
    "held": "payment-verified",
    "released": "payment-completed",
    "returned": "payment-failed",
    "expired": "payment-failed",
    "rejected": "payment-rejected",
}
X402_ERRORS = {
    Reason.INSUFFICIENT_FUNDS: "INSUFFICIENT_FUNDS",
    Reason.UNVERIFIED: "INVALID_SIGNATURE",
    Reason.QUOTE_EXPIRED: "EXPIRED_PAYMENT",
    Reason.AUTHORIZATION_EXPIRED: "EXPIRED_PAYMENT",
    Reason.DUPLICATE_BINDING: "DUPLICATE_NONCE",
    Reason.NETWORK_MISMATCH: "NETWORK_MISMATCH",
    Reason.INVALID_AMOUNT: "INVALID_AMOUNT",
}


class Order(Model):
    payer: Name
    amount: Amount
    network: Name
    at: int = Field(ge=0, lt=2**53)


class Authorization(Order):
    """A payment order that is valid for one attempt at one task, for five minutes."""

    type: Literal["anet.authorization/1"]
    payee: Name
    task_id: Name
    attempt: int
    nonce: Name


class Redemption(Order):
    type: Literal["anet.redemption/1"]
    reference: Name


O = TypeVar("O", bound=Order)  # noqa: E741


def open_order(model: type[O], jws: str, keys: Keys) -> tuple[O, bool]:
    """Verify a signed order. Return it, and whether its signing key is still current."""
    number, statement = keys.open(jws, "order")
    try:
        return model.model_validate(statement), number == keys.current
    except ValidationError as error:
        if error.errors()[0]["loc"] != ("amount",):
            raise invalid_input(error.errors()) from None
        raise AnetError(
            Reason.INVALID_AMOUNT, "An amount is a whole number of credits, from 1; correct it."
        ) from None


def payment_option(task: TaskSummary) -> dict[str, Any]:
    return {
        "scheme": "anet-credit",
        "network": task.ledger,
        "asset": "credit",
        "amount": str(task.price),
        "payTo": task.node_aid,
        "maxTimeoutSeconds": AUTHORIZATION_SECONDS,
    }


def x402_metadata(task: TaskSummary) -> dict[str, Any]:
    """Return the `x402.payment.*` metadata of a quoted task."""
    if task.pay_state is None:
        return {}
    keys: dict[str, Any] = {"status": _X402_STATUS[task.pay_state]}
    if task.pay_state == "required":
        resource = {"url": f"anet:{task.node_aid}/{task.skill}", "mimeType": "application/json"}
        keys["required"] = {
            "x402Version": 2,
            "resource": resource,
            "accepts": [payment_option(task)],
        }
    elif task.pay_state in ("released", "returned"):
        receipt = {
            "success": task.pay_state == "released",
            "payer": task.payer,
            "transaction": task.id,
        }
        keys["receipts"] = [receipt | {"network": task.ledger, "amount": str(task.price)}]
    if task.pay_state in ("expired", "returned"):
        keys["error"] = "EXPIRED_PAYMENT" if task.pay_state == "expired" else "SETTLEMENT_FAILED"
    return {f"x402.payment.{name}": value for name, value in keys.items()}
