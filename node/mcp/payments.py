"""The MCP payment tools. They never read the spending policy, so they cannot reveal a limit."""

from hub.protocol.a2a import Json, is_fresh_quote, state_name
from hub.protocol.errors import AnetError, Reason
from hub.protocol.payments.ledger import LedgerQuery
from hub.protocol.payments.quotes import X402_ERRORS, payment_option, x402_metadata
from hub.protocol.tasks.models import TaskSummary
from node.mcp.arguments import Paying
from node.node_client import NodeClient

_OWN_LOOK_SECONDS = 10
_ENTRIES_SHOWN = 20


async def submit(client: NodeClient, given: Paying) -> Json:
    task = await _quoted(client, given.task_id)
    if given.accept not in (None, payment_option(task)):
        raise AnetError(
            Reason.OPTION_NOT_OFFERED,
            "`accept` is not an option of the task's quote; copy one exactly, or leave it out.",
        )
    if is_fresh_quote(task):  # Or a refusal could be followed by the node's own payment.
        task = await client.hub.wait(task.id, _OWN_LOOK_SECONDS, task.version)
    try:
        payment = await client.node.worker.wallet.pay(task, "agent")
    except AnetError as error:
        if error.reason not in X402_ERRORS:
            raise
        return _decision(await client.hub.wait(task.id, 0)) | {
            "x402.payment.status": "payment-failed",
            "x402.payment.error": X402_ERRORS[error.reason],
            "anet.reason": error.reason.value,
            "message": error.message,
        }
    decision = _decision(await client.hub.wait(task.id, 0))
    if payment.spend_refusal:
        advice = f"Nothing was signed; tell the user, who decides with `anet pay {task.id}`."
        refusal = payment.spend_refusal.value
        return decision | {"spend_refusal": refusal, "message": f"{payment.message} {advice}"}
    return decision | {"authorization_id": payment.authorization_id, "reused": payment.reused}


async def reject(client: NodeClient, given: Paying) -> Json:
    if given.accept is not None:
        raise AnetError(Reason.INVALID_INPUT, "Declining takes no `accept`; leave it out.")
    task = await _quoted(client, given.task_id)
    if task.pay_state == "required":
        task = await client.hub.cancel(task.id)
    elif task.pay_state != "rejected":
        raise AnetError(
            Reason.NO_PENDING_QUOTE,
            "The quote has been paid or has expired; cancel_task stops a task that is still open.",
        )
    return _decision(task)


async def balance(client: NodeClient) -> Json:
    account = await client.hub.balance(LedgerQuery(limit=_ENTRIES_SHOWN))
    shown = account.model_dump(mode="json", exclude={"next_cursor"})
    more = {"anet.truncated": True} if account.next_cursor else {}
    return shown | {"hub": client.hub.connection.url} | more


async def _quoted(client: NodeClient, task_id: str) -> TaskSummary:
    task = await client.hub.wait(task_id, 0)
    if task.sender_id != client.aid or task.pay_state is None:
        raise AnetError(
            Reason.NO_PENDING_QUOTE, "The task asks no payment of this node; see get_task."
        )
    return task


def _decision(task: TaskSummary) -> Json:
    x402 = x402_metadata(task)
    decision = {
        "task_id": task.id,
        "state": state_name(task.state),
        "pay_state": task.pay_state,
        "x402.payment.status": x402.get("x402.payment.status"),
        "x402.payment.error": x402.get("x402.payment.error"),
        "anet.reason": task.reason,
    }
    return {name: value for name, value in decision.items() if value is not None}
