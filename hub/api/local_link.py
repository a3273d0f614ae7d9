"""`HubLink` and `OwnerLink` for a hub in the same process: the same tokens, without HTTP."""

import contextlib
from collections.abc import AsyncGenerator

from hub.protocol.accounts.models import Whoami
from hub.protocol.approvals import Question, Verdict
from hub.protocol.identity.keys import KeyLog
from hub.protocol.nodes.directory import Entry, NodeProfile
from hub.protocol.nodes.models import Node, NodeCredentials, Presence, Registration
from hub.protocol.servers import HostReport
from hub.protocol.tasks.models import Task, TaskFilter, TaskPage, TaskSummary
from hub.protocol.tasks.work import Answer, Claim, Inbox, Outcome, Reply, Signal, Spending
from hub.services.callers import Caller
from hub.services.hub import Hub


class _Authenticated:
    def __init__(self, hub: Hub, token: str, network_id: str | None = None) -> None:
        self._hub = hub
        self._token = token
        self._network_id = network_id

    async def _caller(self) -> Caller:
        return (await self._hub.authenticator.authenticate(self._token)).within(self._network_id)


class LocalLink(_Authenticated):
    async def signals(self) -> AsyncGenerator[Signal, None]:
        async with contextlib.aclosing(self._hub.work.signals(await self._caller())) as signals:
            async for signal in signals:
                yield signal

    async def report(self, presence: Presence) -> None:
        await self._hub.presences.report(await self._caller(), presence)

    async def inbox(self, limit: int, skills_only: bool = False) -> Inbox:
        return await self._hub.work.inbox(await self._caller(), limit, skills_only)

    async def start(self, claim: Claim) -> None:
        await self._hub.work.start(await self._caller(), claim)

    async def finish(self, outcome: Outcome) -> None:
        await self._hub.work.finish(await self._caller(), outcome)

    async def task(self, task_id: str) -> TaskSummary:
        return await self._hub.tasks.visible(await self._caller(), task_id)

    async def node(self, aid: str) -> Node:
        return await self._hub.registry.find(await self._caller(), aid)

    async def ask(self, question: Question) -> Verdict | None:
        return await self._hub.approvals.ask(await self._caller(), question)

    async def spend(self, spending: Spending) -> None:
        await self._hub.reports.spend(await self._caller(), spending)

    async def publish(self, profile: NodeProfile) -> None:
        await self._hub.profiles.publish(await self._caller(), profile)

    async def reply(self, reply: Reply) -> None:
        await self._hub.remarks.reply(await self._caller(), reply)

    async def entry(self, aid: str) -> Entry:
        return await self._hub.profiles.entry(await self._caller(), aid)

    async def pay(self, task_id: str, authorization: str) -> None:
        await self._hub.payments.pay(await self._caller(), task_id, authorization)

    async def defer(self, task_id: str) -> None:
        await self._hub.payments.leave_to_operator(await self._caller(), task_id)

    async def redeem(self, order: str) -> None:
        await self._hub.ledger.redeem(await self._caller(), order)

    async def upload(self, data: bytes) -> str:
        return await self._hub.files.upload(await self._caller(), data)

    async def download(self, task_id: str, cid: str) -> bytes:
        return await self._hub.files.download(await self._caller(), task_id, cid)

    async def acknowledge(self, message_id: str) -> None:
        await self._hub.messages.acknowledge(await self._caller(), message_id)

    async def answer(self, request_id: str, answer: Answer) -> bool:
        return await self._hub.requests.answer(await self._caller(), request_id, answer)


class LocalOwnerLink(_Authenticated):
    async def whoami(self) -> Whoami:
        return (await self._caller()).whoami()

    async def register_node(self, registration: Registration) -> NodeCredentials:
        return await self._hub.registry.register(await self._caller(), registration)

    async def delete_node(self, node: str) -> None:
        await self._hub.registry.delete(await self._caller(), node)

    async def nodes(self) -> list[Node]:
        return list(await self._hub.registry.all(await self._caller()))

    async def tasks(self, wanted: TaskFilter) -> TaskPage:
        return await self._hub.tasks.page(await self._caller(), wanted)

    async def task(self, task_id: str) -> Task:
        return await self._hub.tasks.get(await self._caller(), task_id)

    async def key_log(self, aid: str) -> KeyLog:
        return await self._hub.profiles.key_log(aid)

    async def report_host(self, report: HostReport) -> None:
        await self._hub.servers.report(await self._caller(), report)

    def node_link(self, token: str) -> LocalLink:
        return LocalLink(self._hub, token)
