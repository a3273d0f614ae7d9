"""The control socket's routes for nodes. Nothing else can define what a node runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from hub.protocol.messages import MessageSummary, NewMessage
from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import Inbound, InboundOrder
from hub.protocol.nodes.models import LogQuery, Node, NodeOrder
from hub.protocol.payments.ledger import LedgerQuery
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.models import Broadcast, NewTask, TaskSummary, Work
from hub.protocol.tasks.work import HandReply
from node.config.definition import definition_fault
from node.config.models import NodeDraft
from node.control.models import (
    RedeemOrder,
    SkillChange,
    SpendingReport,
    TakeoverOrder,
    TerminalCommand,
    Unfinished,
)
from node.fleet import Fleet
from node.identity import custody
from node.identity.chain import ChainEntry, ChainQuery, ChainState
from node.identity.recovery import Protect, Recover, Rotate
from node.logs import tail
from node.node_client import NodeClient
from node.pause import takeover
from node.payments.limits import PolicyChange, SpendingPolicy
from node.payments.models import Payment, Reconciliation
from node.payments.reconcile import reconcile
from node.project.apply import apply_import
from node.project.approval import Import
from node.skills.definition import Skill


def node_routes(fleet: Fleet) -> APIRouter:
    router = APIRouter(prefix="/nodes")

    @router.post("")
    async def create(draft: NodeDraft) -> Node:
        return await fleet.create(draft)

    @router.post("/control", status_code=204)
    async def control(order: NodeOrder) -> None:
        await fleet.control(order.node, order.action)

    @router.post("/seat")
    async def terminal_command(order: TakeoverOrder) -> TerminalCommand:
        return await takeover.terminal_command(fleet, order)

    @router.post("/vacate", status_code=204)
    async def hand_over(order: TakeoverOrder) -> None:
        await takeover.hand_over(fleet, order)

    @router.post("/drain")
    async def unfinished() -> list[Unfinished]:
        return fleet.unfinished()

    @router.post("/token", status_code=204)
    async def reissue_token(node: str, revive: bool) -> None:
        await fleet.reissue_token(node, revive)

    @router.post("/import", status_code=204)
    async def import_node(request: Import) -> None:
        await apply_import(fleet, request)

    @router.post("/rename", status_code=204)
    async def rename_unregistered(node: str, alias: str) -> None:
        await fleet.rename_unregistered(node, alias)

    @router.get("/faults")
    async def faults() -> dict[str, str]:
        """By alias. Programs and variables are looked up as the daemon sees them."""
        found = {m.folder.alias: definition_fault(fleet.home, m.folder) for m in fleet.members}
        return {alias: fault for alias, fault in found.items() if fault}

    @router.post("/inbound")
    async def change_inbound(order: InboundOrder) -> Inbound:
        return await fleet.running(order.node).profile.change_inbound(order.change)

    @router.get("/listing")
    async def listing(node: str) -> Listing:
        return fleet.running(node).profile.listing()

    @router.put("/listing", status_code=204)
    async def change_listing(node: str, listing: Listing) -> None:
        await fleet.running(node).profile.change_listing(listing)

    @router.post("/reply", status_code=204)
    async def reply(node: str, answer: HandReply) -> None:
        await NodeClient.of(fleet, node).reply(answer)

    @router.post("/send")
    async def send(node: str, task: NewTask) -> TaskSummary:
        return (await NodeClient.of(fleet, node).deliver(task)).task

    @router.post("/message")
    async def send_message(node: str, message: NewMessage) -> MessageSummary:
        return await NodeClient.of(fleet, node).hub.send_message(message)

    @router.post("/broadcast")
    async def broadcast(node: str, work: Work) -> Broadcast:
        return await NodeClient.of(fleet, node).hub.broadcast(work)

    @router.post("/files")
    async def attach(node: str, name: str, request: Request) -> FileRef:
        return await NodeClient.of(fleet, node).hub.attach(name, await request.body())

    @router.post("/protect", status_code=204)
    async def protect(node: str, order: Protect) -> None:
        await custody.protect(fleet, node, order)

    @router.post("/rotate", status_code=204)
    async def rotate(node: str, order: Rotate) -> None:
        await custody.rotate(fleet, node, order)

    @router.post("/recover", status_code=204)
    async def recover(order: Recover) -> None:
        await custody.recover(fleet, order)

    @router.get("/chain")
    async def chain(node: str) -> ChainState:
        async with fleet.changing:  # No rotation comes between the two.
            notary = fleet.running(node).notary
            return ChainState(key_log=notary.identity.key_log, head=await notary.head())

    @router.post("/chain/entries")
    async def chain_entries(node: str, query: ChainQuery) -> list[ChainEntry]:
        return await fleet.running(node).notary.entries(**dict(query))

    @router.get("/logs")
    async def logs(query: Annotated[LogQuery, Query()]) -> dict[str, str]:
        return {"text": tail(fleet.find(query.node).folder.log_file, query.lines)}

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
