"""What a node and its daemon need from a hub, wherever that hub runs."""

from collections.abc import AsyncGenerator
from typing import Protocol

from hub.protocol.accounts.models import Whoami
from hub.protocol.approvals import Question, Verdict
from hub.protocol.identity.keys import KeyLog
from hub.protocol.nodes.directory import Entry, NodeProfile
from hub.protocol.nodes.models import Node, NodeCredentials, Presence, Registration
from hub.protocol.servers import HostReport
from hub.protocol.tasks.models import Task, TaskFilter, TaskPage, TaskSummary
from hub.protocol.tasks.work import Answer, Claim, Inbox, Outcome, Reply, Signal, Spending


class HubLink(Protocol):
    """One node's line to the hub. Every call may raise `AnetError`, and is safe to repeat."""

    def signals(self) -> AsyncGenerator[Signal, None]:
        """Pushes, starting with `connected`. The node counts as reachable while this is open."""

    async def report(self, presence: Presence) -> None: ...

    async def inbox(self, limit: int, skills_only: bool = False) -> Inbox:
        """Up to `limit` assignments. Reading changes nothing."""

    async def start(self, claim: Claim) -> None:
        """Take an attempt. Once this returns, no other claim on it can succeed."""

    async def finish(self, outcome: Outcome) -> None: ...

    async def task(self, task_id: str) -> TaskSummary: ...

    async def node(self, aid: str) -> Node: ...

    async def ask(self, question: Question) -> Verdict | None:
        """None while the owner has not answered. A hint comes when they have."""

    async def spend(self, spending: Spending) -> None: ...

    async def publish(self, profile: NodeProfile) -> None: ...

    async def reply(self, reply: Reply) -> None: ...

    async def entry(self, aid: str) -> Entry: ...

    async def pay(self, task_id: str, authorization: str) -> None: ...

    async def defer(self, task_id: str) -> None:
        """Leave a quote to the operator."""

    async def redeem(self, order: str) -> None: ...

    async def upload(self, data: bytes) -> str: ...

    async def download(self, task_id: str, cid: str) -> bytes: ...

    async def acknowledge(self, message_id: str) -> None: ...

    async def answer(self, request_id: str, answer: Answer) -> bool:
        """Returns whether anyone still listens."""


class OwnerLink(Protocol):
    """A daemon's line to the hub, as the person who owns its nodes."""

    async def whoami(self) -> Whoami: ...

    async def register_node(self, registration: Registration) -> NodeCredentials:
        """Registering the same identity again replaces its token."""

    async def delete_node(self, node: str) -> None: ...

    async def nodes(self) -> list[Node]: ...

    async def tasks(self, wanted: TaskFilter) -> TaskPage: ...

    async def task(self, task_id: str) -> Task: ...

    async def key_log(self, aid: str) -> KeyLog: ...

    async def report_host(self, report: HostReport) -> None: ...

    def node_link(self, token: str) -> HubLink: ...
