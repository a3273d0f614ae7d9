"""Act as a node outside any run: send signed tasks, and answer tasks manually."""

import uuid
from dataclasses import replace
from typing import NamedTuple

from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.identity.keys import AID
from hub.protocol.identity.receipts import Digest, sign_request
from hub.protocol.identity.signing import content_id, unverified
from hub.protocol.nodes.directory import Entry
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import NewRemark, NewTask, Task, TaskSummary
from hub.protocol.tasks.work import HandReply, Reply
from node.fleet import Fleet
from node.node import RunningNode


class Sent(NamedTuple):
    task: TaskSummary
    repeated: bool
    """Whether this node had sent that message before, so that nothing new began."""


class NodeClient:
    def __init__(self, node: RunningNode, hub: HubClient) -> None:
        self.node = node
        self.hub = hub
        """With the node's own token, which is shown no task that waits for approval."""

    @classmethod
    def of(cls, fleet: Fleet, name: str) -> "NodeClient":
        node, credentials = fleet.running(name), fleet.find(name).credentials
        assert credentials, "a running node has been registered"
        return cls(node, HubClient(replace(fleet.hub.connection, token=credentials.token)))

    @property
    def aid(self) -> str:
        return self.node.notary.signer.aid

    @property
    def by_hand(self) -> bool:
        runtime = self.node.profile.runtime
        return bool(runtime and runtime.by_hand)

    async def entry(self, name: str) -> Entry:
        entry = await self.hub.entry(name)
        if AID.fullmatch(name) and entry.aid != name:
            raise unverified("The hub answered with another node than the one with that AID")
        return entry

    async def deliver(self, new: NewTask) -> Sent:
        notary, message_id = self.node.notary, new.message_id or str(uuid.uuid4())
        provider = await self._aid_of(new.to)
        signature = provider and sign_request(notary.signer, provider, message_id, new)
        signed = {"to": provider or new.to, "message_id": message_id, "signature": signature}
        task = await self.hub.send(new.model_copy(update=signed))
        return await self._noted("delegation.sent", task, message_id, new.text)

    async def follow_up(self, task_id: str, remark: NewRemark) -> Sent:
        task = await self.hub.follow_up(task_id, remark)
        return await self._noted("message.sent", task, remark.message_id, remark.text)

    async def accept(self, task: Task) -> None:
        """Record a verified result in the audit chain, only once."""
        await self.node.notary.note_once(
            "result.accepted",
            task.id,
            peer=task.node_aid,
            request_cid=Digest.of(task.text).text_cid,
            result_cid=Digest.of(task.result or "").text_cid,
        )

    async def download(self, task_id: str, cid: str) -> bytes:
        data = await self.hub.connection.download(task_id, cid)
        if content_id(data) != cid:
            raise unverified("A file of the task is not the one that was sent")
        return data

    async def reply(self, answer: HandReply) -> None:
        if answer.state in (State.COMPLETED, State.INPUT_REQUIRED) and not (
            answer.text or answer.files
        ):
            raise AnetError(Reason.INVALID_INPUT, "The answer is empty; give a text or a file.")
        task, notary = await self.hub.task(answer.task_id), self.node.notary
        receipt, event = None, "task.ended" if answer.state.ended else "message.sent"
        facts: dict[str, object] = {
            "task_id": task.id,
            "peer": task.sender_id,
            "state": answer.state,
        }
        if answer.state is State.COMPLETED:
            result = Digest.of(answer.text, answer.files)
            receipt, facts = notary.receipt(task.id, task.sender_id, task.asked, result)
            event = "interaction.receipt"
        await self.node.link.reply(Reply(**dict(answer), version=task.version, receipt=receipt))
        await notary.note(event, **facts)

    async def _noted(self, event: str, task: TaskSummary, message_id: str, text: str) -> Sent:
        first = await self.node.notary.note_once(
            event,
            task.id,
            peer=task.node_aid,
            message_cid=content_id(message_id.encode()),
            request_cid=Digest.of(text).text_cid,
        )
        return Sent(task, repeated=not first)

    async def _aid_of(self, name: str) -> str | None:
        """Return a node's AID, or None for an external worker, which has none."""
        with ignoring(Reason.NOT_FOUND):
            return (await self.entry(name)).aid
        return None
