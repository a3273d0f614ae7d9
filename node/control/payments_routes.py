"""The operator's routes for skills and payments."""

from typing import Annotated

from fastapi import APIRouter, Query

from hub.protocol.payments.ledger import LedgerQuery
from hub.protocol.tasks.models import TaskSummary
from node.control.models import RedeemOrder, SkillChange, SpendingReport
from node.fleet import Fleet
from node.node_client import NodeClient
from node.payments.limits import PolicyChange, SpendingPolicy
from node.payments.models import Payment, Reconciliation
from node.payments.reconcile import reconcile
from node.skills.definition import Skill


def payments_routes(fleet: Fleet) -> APIRouter:
    router = APIRouter(prefix="/nodes")

    @router.get("/skills")
    async def skills(node: str) -> dict[str, Skill]:
        return fleet.running(node).profile.skills()

    @router.post("/skills", status_code=204)
    async def change_skill(node: str, change: SkillChange) -> None:
        await fleet.running(node).profile.change_skill(change.id, change.skill)

    @router.get("/spending")
    async def spending(node: str, days: Annotated[int, Query(ge=1, le=366)] = 1) -> SpendingReport:
        wallet = fleet.running(node).worker.wallet
        return SpendingReport(policy=wallet.policy(), days=await wallet.spent(days))

    @router.post("/spending")
    async def change_spending(node: str, change: PolicyChange) -> SpendingPolicy:
        return await fleet.running(node).worker.wallet.change_policy(change)

    @router.post("/pay")
    async def pay(node: str, quoted: TaskSummary) -> Payment:
        """The terms that the operator was shown are signed, and the hub refuses them if stale."""
        return await fleet.running(node).worker.wallet.pay(quoted, "manual")

    @router.post("/redeem", status_code=204)
    async def redeem(node: str, order: RedeemOrder) -> None:
        client = NodeClient.of(fleet, node)
        network = (await client.hub.balance(LedgerQuery(limit=0))).network
        await client.node.worker.wallet.redeem(order.amount, network, order.reference)

    @router.get("/reconciliation")
    async def reconciliation(node: str) -> Reconciliation:
        client = NodeClient.of(fleet, node)
        return await reconcile(client.node.notary, client.hub)

    return router
