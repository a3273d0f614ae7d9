"""Routes for agents' permission requests, saved rules, and model usage."""

from typing import Annotated

from fastapi import APIRouter, Query

from hub.api.context import InNetwork, Services
from hub.protocol.approvals import Approval, ApprovalSummary, Decision, Question, Rule, Verdict
from hub.protocol.reports import DailyUsage, UsageFilter
from hub.protocol.tasks.work import Spending

router = APIRouter(prefix="/v1", tags=["approvals and usage"])


@router.post("/node/questions")
async def ask_permission(hub: Services, caller: InNetwork, question: Question) -> Verdict | None:
    return await hub.approvals.ask(caller, question)


@router.get("/approvals")
async def list_approvals(hub: Services, caller: InNetwork) -> list[ApprovalSummary]:
    return await hub.approvals.waiting(caller)


@router.get("/approvals/{approval_id}")
async def get_approval(hub: Services, caller: InNetwork, approval_id: str) -> Approval:
    return await hub.approvals.get(caller, approval_id)


@router.post("/approvals/{approval_id}", status_code=204)
async def decide(hub: Services, caller: InNetwork, approval_id: str, decision: Decision) -> None:
    await hub.approvals.decide(caller, approval_id, decision)


@router.get("/rules")
async def list_rules(hub: Services, caller: InNetwork) -> list[Rule]:
    return await hub.approvals.rules(caller)


@router.delete("/rules/{rule_id}", status_code=204)
async def remove_rule(hub: Services, caller: InNetwork, rule_id: str) -> None:
    await hub.approvals.remove_rule(caller, rule_id)


@router.put("/node/spending", status_code=204)
async def report_spending(hub: Services, caller: InNetwork, spending: Spending) -> None:
    await hub.usage.spend(caller, spending)


@router.get("/usage")
async def usage_by_day(
    hub: Services, caller: InNetwork, wanted: Annotated[UsageFilter, Query()]
) -> list[DailyUsage]:
    return await hub.usage.by_day(caller, wanted)
