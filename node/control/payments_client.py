"""The client of the control socket's routes for skills and payments."""

from collections.abc import Awaitable, Callable
from typing import Any

from hub.protocol.tasks.models import TaskSummary
from node.control.models import RedeemOrder, SkillChange, SpendingReport
from node.payments.limits import PolicyChange, SpendingPolicy
from node.payments.models import Payment, Reconciliation
from node.skills.definition import Skill


class PaymentsClient:
    def __init__(self, call: Callable[..., Awaitable[Any]]) -> None:
        self._call = call

    async def skills(self, node: str) -> dict[str, Skill]:
        found = await self._call("GET", "skills", node)
        return {name: Skill.model_validate(skill) for name, skill in found.items()}

    async def change_skill(self, node: str, change: SkillChange) -> None:
        await self._call("POST", "skills", node, change)

    async def spending(self, node: str, days: int = 1) -> SpendingReport:
        return SpendingReport.model_validate(await self._call("GET", "spending", node, days=days))

    async def change_spending(self, node: str, change: PolicyChange) -> SpendingPolicy:
        return SpendingPolicy.model_validate(await self._call("POST", "spending", node, change))

    async def pay(self, node: str, quoted: TaskSummary) -> Payment:
        """Pay as the operator. A refusal by spending limits is returned; the hub's is raised."""
        return Payment.model_validate(await self._call("POST", "pay", node, quoted))

    async def redeem(self, node: str, order: RedeemOrder) -> None:
        await self._call("POST", "redeem", node, order)

    async def reconcile(self, node: str) -> Reconciliation:
        return Reconciliation.model_validate(await self._call("GET", "reconciliation", node))
