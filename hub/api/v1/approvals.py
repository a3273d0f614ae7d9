"""Routes for agents' permission requests and saved rules."""

from fastapi import APIRouter

from hub.api.context import InNetwork, Services
from hub.protocol.approvals import Approval, ApprovalSummary, Decision, Question, Rule, Verdict

router = APIRouter(prefix="/v1", tags=["approvals"])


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
