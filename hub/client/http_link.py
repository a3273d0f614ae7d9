"""`HubLink` for a hub on another machine."""

from collections.abc import AsyncGenerator

from hub.client.http import Connection, reads_answers, segment
from hub.protocol.approvals import Question, Verdict
from hub.protocol.nodes.directory import Entry, NodeProfile
from hub.protocol.nodes.models import Node, Presence
from hub.protocol.tasks.models import TaskSummary
from hub.protocol.tasks.work import Answer, Claim, Inbox, Outcome, Reply, Signal, Spending


@reads_answers
class HttpLink:
    def __init__(self, connection: Connection) -> None:
        self._hub = connection

    def signals(self) -> AsyncGenerator[Signal, None]:
        return self._hub.stream("/v1/node/signals", Signal)

    async def report(self, presence: Presence) -> None:
        await self._hub.request("PUT", "/v1/node/presence", presence)

    async def inbox(self, limit: int, skills_only: bool = False) -> Inbox:
        return await self._hub.get(Inbox, "/v1/node/inbox", limit=limit, skills_only=skills_only)

    async def start(self, claim: Claim) -> None:
        await self._hub.request("POST", "/v1/node/start", claim)

    async def finish(self, outcome: Outcome) -> None:
        await self._hub.request("POST", "/v1/node/finish", outcome)

    async def task(self, task_id: str) -> TaskSummary:
        return await self._hub.get(TaskSummary, f"/v1/tasks/{segment(task_id)}/wait", seconds=0)

    async def node(self, aid: str) -> Node:
        return await self._hub.get(Node, "/v1/nodes/find", node=aid)

    async def ask(self, question: Question) -> Verdict | None:
        verdict = await self._hub.request("POST", "/v1/node/questions", question)
        return Verdict.model_validate(verdict) if verdict else None

    async def spend(self, spending: Spending) -> None:
        await self._hub.request("PUT", "/v1/node/spending", spending)

    async def publish(self, profile: NodeProfile) -> None:
        await self._hub.request("PUT", "/v1/node/profile", profile)

    async def reply(self, reply: Reply) -> None:
        await self._hub.request("POST", "/v1/node/reply", reply)

    async def entry(self, aid: str) -> Entry:
        return await self._hub.get(Entry, "/v1/directory/entry", node=aid)

    async def pay(self, task_id: str, authorization: str) -> None:
        await self._hub.request(
            "POST", f"/v1/tasks/{segment(task_id)}/payment", {"jws": authorization}
        )

    async def defer(self, task_id: str) -> None:
        await self._hub.request("POST", f"/v1/tasks/{segment(task_id)}/defer")

    async def redeem(self, order: str) -> None:
        await self._hub.request("POST", "/v1/ledger/redemptions", {"jws": order})

    async def upload(self, data: bytes) -> str:
        return await self._hub.upload(data)

    async def download(self, task_id: str, cid: str) -> bytes:
        return await self._hub.download(task_id, cid)

    async def acknowledge(self, message_id: str) -> None:
        await self._hub.request("POST", f"/v1/node/messages/{segment(message_id)}/ack")

    async def answer(self, request_id: str, answer: Answer) -> bool:
        reply = await self._hub.request("POST", f"/v1/node/answers/{segment(request_id)}", answer)
        return bool(reply["listening"])
