"""The interfaces that a node and its daemon use to call a local or a remote hub."""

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
    """A node's interface to the hub. Every call may raise `AnetError`, and is safe to repeat."""

    def signals(self) -> AsyncGenerator[Signal, None]:
        """Stream pushes, starting with `connected`. The node is online while this is open."""

    async def report(self, presence: Presence) -> None: ...

    async def inbox(self, limit: int, skills_only: bool = False) -> Inbox:
        """Return the inbox, with up to `limit` assignments. Reading it changes nothing."""

    async def start(self, claim: Claim) -> None:
        """Claim an attempt. Once this returns, no other claim on it can succeed."""

    async def finish(self, outcome: Outcome) -> None: ...

    async def task(self, task_id: str) -> TaskSummary: ...

    async def node(self, aid: str) -> Node: ...

    async def ask(self, question: Question) -> Verdict | None:
        """Ask for permission. Return None until the owner answers, which sends a signal."""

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
        """Answer a request from the hub. Return whether anyone is still waiting for it."""


class OwnerLink(Protocol):
    """A daemon's interface to the hub, acting as the user who owns its nodes."""

    async def whoami(self) -> Whoami: ...

    async def register_node(self, registration: Registration) -> NodeCredentials:
        """Register a node. Registering the same identity again replaces its token."""

    async def delete_node(self, node: str) -> None: ...

    async def nodes(self) -> list[Node]: ...

    async def tasks(self, wanted: TaskFilter) -> TaskPage: ...

    async def task(self, task_id: str) -> Task: ...

    async def key_log(self, aid: str) -> KeyLog: ...

    async def report_host(self, report: HostReport) -> None: ...

    def node_link(self, token: str) -> HubLink: ...
