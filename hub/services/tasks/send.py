"""Send new tasks, broadcasts and messages to nodes."""

import asyncio
import hashlib
import json
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from hub.protocol.accounts.models import Role
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.receipts import check_request
from hub.protocol.identity.signing import unverified
from hub.protocol.messages import Message, MessageKind, NewMessage
from hub.protocol.payments.skills import SkillCall
from hub.protocol.tasks.lifecycle import Move, State
from hub.protocol.tasks.models import Broadcast, NewRemark, NewTask, Skipped, TaskSummary, Work
from hub.services import access
from hub.services.callers import Caller
from hub.services.messages.task_replies import title_of
from hub.services.nodes.inbound import admit, admit_message, participants_with
from hub.services.nodes.registry import NodeRegistry
from hub.services.tasks.delegation import Ancestry, TreeLimits, ancestry_of
from hub.services.tasks.files import Files
from hub.services.tasks.moves import MovePlan, placement, require_room, reused
from hub.services.tasks.remarks import Remarks
from hub.services.tasks.service import Tasks
from hub.store.messages import MessageDraft
from hub.store.records import MessageRecord, NodeRecord, TaskRecord
from hub.store.store import Store
from hub.store.tasks.queues import Queue, Tree
from hub.store.tasks.writes import TaskChange, TaskDraft

DUPLICATE_SECONDS = 300


def refuse_recent_duplicate(earlier: TaskRecord) -> None:
    age = time.time() - earlier.created_at.timestamp()
    if abs(age) < DUPLICATE_SECONDS:
        raise AnetError(
            Reason.DUPLICATE_SEND,
            f"The same text went to {earlier.node} {max(age, 0):.0f} s ago as task {earlier.id}; "
            "wait for that one, or give this send a message id.",
            task_id=earlier.id,
            age_ms=round(age * 1000),
        )


@dataclass(frozen=True)
class Envelope:
    """The extra fields of a task that is sent through the CommHub API."""

    wants_reply: bool = False
    context: str | None = None
    meta_json: str | None = None


_PLAIN = Envelope()
_NO_ANCESTRY = Ancestry()
_SIGNATURE_SECONDS = 3600


class SendService:
    def __init__(
        self,
        store: Store,
        registry: NodeRegistry,
        tasks: Tasks,
        limits: TreeLimits,
        files: Files,
        remarks: Remarks,
    ) -> None:
        self._limits = limits
        self._files = files
        self._remarks = remarks
        self._store = store
        self._registry = registry
        self._tasks = tasks

    async def task(self, caller: Caller, new: NewTask, envelope: Envelope = _PLAIN) -> TaskRecord:
        caller.require_role(Role.MEMBER)
        node = await self._registry.reachable(caller, new.to)
        return await self.task_to(caller, node, new, envelope)

    async def task_to(
        self, caller: Caller, node: NodeRecord, new: NewTask, envelope: Envelope = _PLAIN
    ) -> TaskRecord:
        """Send a task to `node`, which must already be known to be reachable by the caller."""
        caller.require_role(Role.MEMBER)
        earlier = await self._continued(caller, new.continues, node) if new.continues else None
        if earlier and await self._is_answer(earlier, new):
            remark = NewRemark(
                text=new.text, files=new.files, message_id=new.message_id or str(uuid.uuid4())
            )
            return await self._remarks.follow_up(caller, earlier.id, remark)
        await self._check_claims(caller, node, new)
        await self._files.attach(caller, new.files)
        ancestry = await ancestry_of(self._store, self._tasks, caller, new)
        task = await self._enqueue(caller, node, new, envelope, earlier, ancestry)
        if task.reason in (Reason.DEPTH_LIMIT, Reason.RUN_LIMIT):
            raise AnetError(Reason(task.reason), task.detail or "", task_id=task.id)
        return access.task_for(caller, task)

    async def broadcast(
        self, caller: Caller, work: Work, wanted: Callable[[NodeRecord], bool] = lambda node: True
    ) -> Broadcast:
        caller.require_role(Role.MEMBER)
        nodes = [
            n for n in await self._registry.all(caller) if n.id != caller.node_id and wanted(n)
        ]

        await self._files.attach(caller, work.files)

        async def attempt(node: NodeRecord) -> TaskRecord | Skipped:
            try:
                return await self._enqueue(caller, node, work, _PLAIN)
            except AnetError as error:
                return Skipped(node=node.alias, reason=error.reason, message=error.message)

        outcomes = await asyncio.gather(*map(attempt, nodes))
        return Broadcast(
            tasks=[outcome for outcome in outcomes if isinstance(outcome, TaskSummary)],
            skipped=[outcome for outcome in outcomes if isinstance(outcome, Skipped)],
        )

    async def message(
        self, caller: Caller, new: NewMessage, kind: MessageKind = "message"
    ) -> MessageRecord:
        caller.require_role(Role.MEMBER)
        node = await self._registry.find(caller, new.to)
        admit_message(caller, node)

        def check_repeat(earlier: Message) -> None:
            if earlier.text != new.text:
                raise reused(new.message_id)

        draft = MessageDraft(
            id=str(uuid.uuid4()),
            network_id=caller.network_id,
            kind=kind,
            sender=caller.name,
            sender_id=caller.sender_id,
            sender_user_id=caller.user_id,
            sender_node_id=caller.node_id,
            to_user_id=node.owner_id,
            to_node_id=node.id,
            title=title_of(new.text),
            text=new.text,
            message_id=new.message_id,
        )
        return await self._store.messages.create(draft, check_repeat)

    async def _is_answer(self, earlier: TaskRecord, new: NewTask) -> bool:
        asks = earlier.state is State.INPUT_REQUIRED
        return asks or await self._remarks.was_said(earlier, new.message_id)

    async def _check_claims(self, caller: Caller, node: NodeRecord, new: NewTask) -> None:
        if new.guest:
            caller.require_person()
        if new.context_id and not await self._may_join(caller, node, new.context_id):
            raise AnetError(
                Reason.PERMISSION_DENIED, "That conversation is not yours; start one of your own."
            )
        if new.signature:
            if not (caller.aid and (log := await self._store.profiles.key_log(caller.aid))):
                raise unverified("Only a node can sign a request")
            request = check_request(new.signature, log, caller.aid, node.aid, new.message_id, new)
            if abs(request.at - time.time()) > _SIGNATURE_SECONDS:
                raise unverified("The request's signature is not of this hour; check the clock")

    async def _may_join(self, caller: Caller, node: NodeRecord, context_id: str) -> bool:
        if starter := await self._store.pruning.starter(node.id, context_id):
            is_person = not (caller.node_id or caller.send_to)
            return starter.sender_user_id == caller.user_id and (
                is_person or starter.sender_id == caller.sender_id
            )
        first = await self._store.task_queries.in_conversation(node.id, context_id)
        return not first or (
            access.may_see(caller, first) and first.sender_user_id == caller.user_id
        )

    async def _continued(self, caller: Caller, task_id: str, node: NodeRecord) -> TaskRecord:
        earlier = await self._tasks.find(caller, task_id)
        access.require_task_manager(caller, earlier)
        if earlier.node_id != node.id:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"That conversation is with {earlier.node}, and {node.alias} does not know it; "
                "continue it there, or start a new one.",
            )
        return earlier

    async def _enqueue(
        self,
        caller: Caller,
        node: NodeRecord,
        work: Work,
        envelope: Envelope,
        continues: TaskRecord | None = None,
        ancestry: Ancestry = _NO_ANCESTRY,
    ) -> TaskRecord:
        parent = ancestry.parent
        new = work if isinstance(work, NewTask) else None
        context_id = continues.context_id if continues else new.context_id if new else None
        skill = SkillCall.parse(work.text).skill if new and new.calls_skill else None
        guest = new.guest if new else None
        participants = participants_with(
            caller,
            [*(parent.participants if parent else ()), *(guest.participants if guest else ())],
        )
        content = [
            skill,
            context_id,
            guest.peer_id if guest else caller.label,
            work.text,
            [(file.name, file.cid) for file in work.files],
            caller.run and parent and (parent.id, parent.attempt),
        ]
        draft = TaskDraft(
            id=str(uuid.uuid4()),
            network_id=caller.network_id,
            context_id=context_id or str(uuid.uuid4()),
            parent_id=parent.id if parent else None,
            root_id=(parent.root_id or parent.id) if parent else None,
            depth=ancestry.depth,
            trail=ancestry.trail,
            awaited_by=ancestry.awaited_by,
            asked_in=caller.run.context_id if caller.run else None,
            stays_ended=bool(new and new.stays_ended),
            no_ask=bool((new and new.no_ask) or (parent and parent.no_ask)),
            retry_of=None,
            skill=skill,
            files=work.files,
            signature=new.signature if new else None,
            guest=guest,
            node_id=node.id,
            sender=guest.label if guest else caller.name,
            sender_id=caller.sender_id,
            sender_user_id=caller.user_id,
            sender_node_id=caller.node_id,
            message_id=work.message_id,
            fingerprint=hashlib.sha256(json.dumps(content).encode()).hexdigest(),
            title=title_of(work.text),
            priority=work.priority,
            ttl=work.ttl,
            broadcast=new is None,
            text=work.text,
            **vars(envelope),
        )

        def decide(earlier: TaskRecord | None, queue: Queue, tree: Tree) -> TaskChange | TaskRecord:
            if earlier and draft.message_id:
                if earlier.fingerprint != draft.fingerprint:
                    raise reused(draft.message_id)
                return earlier
            if earlier:
                refuse_recent_duplicate(earlier)
            require_room(queue)
            if tree.parent_canceled:
                raise AnetError(
                    Reason.TASK_ENDED,
                    "Its parent task was canceled; stop working on it.",
                    task_status=State.CANCELED,
                )
            if draft.depth and (refusal := self._limits.refusal(draft.depth, tree.runs)):
                if tree.runs > self._limits.runs:
                    raise refusal
                # Stored, so that the operator sees in the tree where it was stopped.
                plan = MovePlan.new_task(caller.name, None).set(admitted=False)
                return plan.move(Move.REJECT, refusal.reason, refusal.message).change()
            plan = MovePlan.new_task(caller.name, work.ttl)
            taken = admit(plan, queue, participants, caller.sender_id)
            return plan.set(
                **placement(caller.network_id, node.network_id if taken else None)
            ).change()

        return await self._store.tasks.create(draft, decide)
