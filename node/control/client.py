"""The client of the daemon's control socket."""

import os
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any
from urllib.parse import quote

import httpx

from hub.client.free_bodies import releasing
from hub.client.http import reads_answers
from hub.client.http_errors import raise_for_refusal
from hub.client.pending_writes import watched
from hub.protocol.base import Model
from hub.protocol.messages import MessageSummary, NewMessage
from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import Inbound, InboundChange, InboundOrder
from hub.protocol.nodes.models import Node, NodeAction
from hub.protocol.prune import Age
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.models import Broadcast, NewTask, TaskSummary, Work
from hub.protocol.tasks.work import HandReply
from hub.protocol.versions import OUR_HEADERS
from node.config.models import NodeDraft
from node.control.models import (
    Erased,
    RedeemOrder,
    SkillChange,
    SpendingReport,
    TakeoverOrder,
    TerminalCommand,
    Unfinished,
)
from node.control.status import (
    CONTROL_URL,
    DaemonStatus,
    reaching_daemon,
)
from node.gateway.control_client import GatewayControl
from node.home import Home
from node.identity.chain import ChainEntry, ChainQuery, ChainState
from node.identity.recovery import Protect, Recover, Rotate
from node.payments.limits import PolicyChange, SpendingPolicy
from node.payments.models import Payment, Reconciliation
from node.project.approval import Import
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


@reads_answers
class ControlClient:
    def __init__(self, home: Home, token: str | None = None) -> None:
        """Create a client. With `token`, the daemon allows only what that token permits."""
        self._home = home
        bearer = f"Bearer {quote(os.fsencode(token.strip() or token))}" if token else None
        self._bearer = {"Authorization": bearer} if bearer else {}
        self._headers = OUR_HEADERS | self._bearer
        transport = httpx.AsyncHTTPTransport(uds=str(home.socket), verify=False)
        self._http = httpx.AsyncClient(
            transport=transport, base_url=CONTROL_URL, timeout=60, event_hooks=releasing()
        )
        self.market = PaymentsClient(self._as_node)
        self.gateway = GatewayControl(self.request)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def status(self) -> DaemonStatus:
        status: DaemonStatus = await self.request("GET", "/status")
        return status

    async def hub_url(self) -> str:
        return str((await self.request("GET", "/hub"))["url"])

    async def dependents(self) -> list[str]:
        """List what stopping the daemon would interrupt, such as "2 running tasks"."""
        dependents: list[str] = await self.request("GET", "/dependents")
        return dependents

    async def keep(self) -> None:
        """Let the daemon outlive the control room that started it."""
        await self.request("POST", "/keep")

    async def create_node(self, draft: NodeDraft) -> Node:
        created = await self.request("POST", "/nodes", json=draft.model_dump(mode="json"))
        return Node.model_validate(created)

    async def delete_node(self, node: str) -> str | None:
        kept: str | None = await self.request("DELETE", "/nodes", params={"node": node})
        return kept

    async def local_data(self, node: str) -> Erased:
        """Report what deleting the node would remove from this machine."""
        return Erased.model_validate(await self._as_node("GET", "belongings", node))

    async def prune(self, age: Age) -> Erased:
        """Remove this machine's copies of what the hub has pruned."""
        erased = await self.request("POST", "/prune", json=age.model_dump(), timeout=None)
        return Erased.model_validate(erased)

    async def control_node(self, node: str, action: NodeAction) -> None:
        await self.request("POST", "/nodes/control", json={"node": node, "action": action})

    async def terminal_command(self, order: TakeoverOrder) -> TerminalCommand:
        found = await self.request("POST", "/nodes/seat", json=order.model_dump(mode="json"))
        return TerminalCommand.model_validate(found)

    async def hand_over(self, order: TakeoverOrder) -> None:
        await self.request("POST", "/nodes/vacate", json=order.model_dump(mode="json"))

    async def drain(self) -> list[Unfinished]:
        """List unfinished runs. No new ones start while the caller leases `drain_file`."""
        # With no protocol number, since this is how a daemon of another version gets replaced.
        left = await self.request("POST", "/nodes/drain", headers=self._bearer)
        return [Unfinished.model_validate(turn) for turn in left]

    async def import_node(self, request: Import) -> None:
        await self.request("POST", "/nodes/import", json=request.model_dump(mode="json"))

    async def rename_unregistered(self, node: str, alias: str) -> None:
        await self._as_node("POST", "rename", node, alias=alias)

    async def faults(self) -> dict[str, str]:
        """Return, by alias, the reason for each node that could not be started now."""
        faults: dict[str, str] = await self.request("GET", "/nodes/faults")
        return faults

    async def reissue_token(self, node: str, revive: bool = False) -> None:
        await self._as_node("POST", "token", node, revive=revive)

    async def sign_in_as_admin(self) -> None:
        await self.request("POST", "/hub/sign-in")

    async def reset_user(self, username: str) -> str:
        """Reset a user's password and return the new one."""
        reset = await self.request("POST", "/hub/reset-user", json={"username": username})
        return str(reset["password"])

    async def change_inbound(self, node: str, change: InboundChange) -> Inbound:
        order = InboundOrder(node=node, change=change).model_dump(mode="json")
        return Inbound.model_validate(await self.request("POST", "/nodes/inbound", json=order))

    async def listing(self, node: str) -> Listing:
        return Listing.model_validate(await self._as_node("GET", "listing", node))

    async def change_listing(self, node: str, listing: Listing) -> None:
        await self._as_node("PUT", "listing", node, listing)

    async def reply(self, node: str, reply: HandReply) -> None:
        await self._as_node("POST", "reply", node, reply)

    async def send(self, node: str, task: NewTask) -> TaskSummary:
        """Send a task as `node`, signed with its key."""
        return TaskSummary.model_validate(await self._as_node("POST", "send", node, task))

    async def send_message(self, node: str, message: NewMessage) -> MessageSummary:
        return MessageSummary.model_validate(await self._as_node("POST", "message", node, message))

    async def broadcast(self, node: str, work: Work) -> Broadcast:
        return Broadcast.model_validate(await self._as_node("POST", "broadcast", node, work))

    async def attach(self, node: str, name: str, data: bytes) -> FileRef:
        """Upload a file as `node`, which can send only files that it uploaded itself."""
        named = {"node": node, "name": name}
        uploaded = await self.request("POST", "/nodes/files", params=named, content=data)
        return FileRef.model_validate(uploaded)

    async def protect(self, node: str, order: Protect) -> None:
        await self._as_node("POST", "protect", node, order)

    async def rotate(self, node: str, order: Rotate) -> None:
        await self._as_node("POST", "rotate", node, order)

    async def recover(self, order: Recover) -> None:
        await self.request("POST", "/nodes/recover", json=order.model_dump(mode="json"))

    async def chain(self, node: str) -> ChainState:
        return ChainState.model_validate(await self._as_node("GET", "chain", node))

    async def chain_entries(self, node: str, query: ChainQuery) -> list[ChainEntry]:
        found = await self._as_node("POST", "chain/entries", node, query)
        return [ChainEntry.model_validate(entry) for entry in found]

    async def _as_node(
        self, method: str, route: str, node: str, body: Model | None = None, **query: object
    ) -> Any:
        params, content = {"node": node, **query}, body.model_dump(mode="json") if body else None
        return await self.request(method, f"/nodes/{route}", params=params, json=content)

    async def node_logs(self, node: str, lines: int) -> str:
        return str((await self._as_node("GET", "logs", node, lines=lines))["text"])

    async def lines(self, path: str) -> AsyncGenerator[str, None]:
        """Yield the lines of a streamed response, with no timeout."""
        with reaching_daemon(self._home):
            async with self._http.stream("GET", path, headers=self._headers, timeout=None) as reply:
                if not reply.is_success:
                    await reply.aread()
                    raise_for_refusal(reply, "daemon")
                async for line in reply.aiter_lines():
                    yield line

    async def request(self, method: str, path: str, **options: Any) -> Any:
        options.setdefault("headers", self._headers)
        with watched(method):
            with reaching_daemon(self._home):
                response = await self._http.request(method, path, **options)
            raise_for_refusal(response, "daemon")
        return response.json() if response.content else None
