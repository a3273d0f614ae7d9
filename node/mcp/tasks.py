"""The MCP tools that send, follow and answer tasks. They return A2A JSON."""

import base64
import contextlib
import time
import uuid
from collections.abc import AsyncIterator
from functools import partial

from hub.client.uploads import check_uploads, cleared_if_refused
from hub.protocol import limits
from hub.protocol.a2a import Json, Side, file_facts, senders_turn, states_named, task_json
from hub.protocol.base import build, check_text
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.identity.cards import CHAT_SKILL
from hub.protocol.payments.skills import SkillCall
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.lifecycle import OPEN, State
from hub.protocol.tasks.models import NewRemark, NewTask, TaskFilter, TaskSummary
from hub.protocol.tasks.work import HandReply
from node.mcp.arguments import FileArgument, Replying, SendArguments, TaskSearch, WaitArguments
from node.mcp.truncate import LISTED_BYTES, TASK_BYTES, fitted
from node.node_client import NodeClient, Sent

_HUB_WAIT_SECONDS = 30
_OPEN_TASKS_NAMED = 20
_ONLY_FILES = "See the attached files."


async def send(client: NodeClient, given: SendArguments) -> Json:
    task, repeated = await _deliver(client, given)
    flags: Json = {"anet.deduplicated": True} if repeated else {}
    if not given.return_immediately:
        flags |= await _settle(client, task, given.seconds)
    return await read(client, task.id, given.history_length, flags)


async def wait(client: NodeClient, given: WaitArguments) -> Json:
    task = await client.hub.wait(given.task_id, 0)
    flags = await _settle(client, task, given.seconds, given.after_seq)
    return await read(client, task.id, given.history_length, flags)


async def read(
    client: NodeClient,
    task_id: str,
    history_length: int | None = None,
    flags: Json | None = None,
    limit: int = TASK_BYTES,
    artifacts: bool = True,
) -> Json:
    task = await client.hub.task(task_id)
    role = _role(client, task)
    shown = task_json(task, role, history_length, file_facts)
    facts = shown["metadata"]
    if role == "requester" and facts.get("anet.receipt_verified") == "verified":
        await client.accept(task)
    facts |= flags or {}
    if task.state.ended:  # Perhaps just after a wait ran out.
        facts.pop("anet.wait", None)
    if not artifacts:
        shown.pop("artifacts", None)
    return await fitted(shown, limit, partial(client.download, task.id))


async def search(client: NodeClient, given: TaskSearch) -> Json:
    state = given.state and f"TASK_STATE_{given.state.upper().replace('-', '_')}"
    wanted = TaskFilter(
        node=client.aid if given.role == "provider" else None,
        sender_node=client.aid if given.role == "requester" else None,
        state=states_named(state) if state else [],
        context_id=given.context_id,
        peer=given.peer,
        by_change=True,
        limit=given.page_size,
        cursor=given.page_token or None,
    )
    page, shown = await client.hub.tasks(wanted), []
    for task in page.tasks:
        with ignoring(Reason.TASK_NOT_FOUND):  # It has been held since it was listed.
            history, artifacts = given.history_length, given.include_artifacts
            shown.append(await read(client, task.id, history, None, LISTED_BYTES, artifacts))
    return {
        "tasks": shown,
        "totalSize": page.total,
        "pageSize": given.page_size,
        "nextPageToken": page.next_cursor or "",
    }


async def cancel(client: NodeClient, task_id: str) -> Json:
    try:
        await client.hub.cancel(task_id)
    except AnetError as error:
        if error.transient or (await client.hub.wait(task_id, 0)).state is not State.CANCELED:
            raise
    return await read(client, task_id)


async def reply(client: NodeClient, given: Replying) -> Json:
    if given.task_id is None:
        raise await _which_task(client)
    state = State.RUNNING if given.state == "working" else State(given.state)
    if given.files:
        await client.hub.wait(given.task_id, 0)  # Refuses an unknown task before any upload.
    async with _uploaded(client, given.files) as files:
        await client.reply(
            build(HandReply, task_id=given.task_id, state=state, text=given.text, files=files)
        )
    return await read(client, given.task_id)


def _role(client: NodeClient, task: TaskSummary) -> Side:
    return "requester" if task.sender_id == client.aid else "provider"


def _skill_call(given: SendArguments) -> SkillCall | None:
    if given.skill in (None, CHAT_SKILL):
        if given.args:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"`args` needs a skill other than `{CHAT_SKILL}`; name one, or ask in `text`.",
            )
        return None
    if given.text or given.files or given.task_id:
        raise AnetError(
            Reason.INVALID_INPUT,
            "A skill's call is a new task of only `args`; leave out `text`, `files` and `task_id`.",
        )
    return build(SkillCall, skill=given.skill, args=given.args or {})


def _text(given: SendArguments) -> str:
    """Return the text to send. A task needs one, so use a default if there are only files."""
    return _ONLY_FILES if given.files and not given.text.strip() else given.text


async def _deliver(client: NodeClient, given: SendArguments) -> Sent:
    if (given.to is None) == (given.task_id is None):
        raise AnetError(
            Reason.INVALID_INPUT, "Give either `to`, to start a task, or `task_id`, to add to one."
        )
    call = _skill_call(given)
    text = check_text(call.text if call else _text(given))
    words = {"text": text, "message_id": given.message_id or str(uuid.uuid4())}
    if given.task_id is None:
        new = {"to": given.to, "context_id": given.context_id, "stays_ended": True}
        async with _uploaded(client, given.files, given.to) as files:
            return await client.deliver(
                build(NewTask, **new, **words, files=files, calls_skill=bool(call))
            )
    task = await client.hub.wait(given.task_id, 0)
    if given.context_id not in (None, task.context_id):
        raise AnetError(
            Reason.INVALID_INPUT, "The task is in another conversation; leave `context_id` out."
        )
    async with _uploaded(client, given.files) as files:
        return await client.follow_up(task.id, build(NewRemark, **words, files=files))


@contextlib.asynccontextmanager
async def _uploaded(
    client: NodeClient, files: list[FileArgument], to: str | None = None
) -> AsyncIterator[list[FileRef]]:
    contents = [_decoded(file) for file in files]
    if files and to:
        await check_uploads(client.hub, to, sum(map(len, contents)))
    async with cleared_if_refused(client.hub) as uploaded:
        for file, data in zip(files, contents, strict=True):
            uploaded.append(await client.hub.attach(file.name, data, file.media_type))
        yield uploaded


def _decoded(file: FileArgument) -> bytes:
    try:
        data = base64.b64decode("".join(file.content_base64.split()), validate=True)
    except ValueError:
        raise AnetError(
            Reason.INVALID_INPUT, f"The content of {file.name!r} is not base64; encode its bytes."
        ) from None
    if len(data) > limits.FILE_BYTES:
        raise limits.file_too_large(repr(file.name))
    return data


async def _settle(
    client: NodeClient, task: TaskSummary, seconds: int, after_seq: int | None = None
) -> Json:
    """Wait until the task ends or needs our answer. Return a flag if the wait timed out."""

    def our_turn() -> bool:
        if after_seq is not None and task.version <= after_seq:
            return False
        if _role(client, task) == "requester":
            return senders_turn(task)
        to_answer = client.by_hand and task.state is State.QUEUED and not task.skill
        return after_seq is not None or to_answer

    deadline = time.monotonic() + seconds
    while not (task.state.ended or our_turn()):
        if (left := deadline - time.monotonic()) <= 0:
            return {"anet.wait": "timed_out"}
        task = await client.hub.wait(task.id, min(left, _HUB_WAIT_SECONDS), task.version)
    return {}


async def _which_task(client: NodeClient) -> AnetError:
    wanted = TaskFilter(node=client.aid, state=[*OPEN], limit=_OPEN_TASKS_NAMED)
    page = await client.hub.tasks(wanted)
    ids = ", ".join(task.id for task in page.tasks if not task.skill) or "none"
    more = ", and more in list_tasks" if page.next_cursor else ""
    return AnetError(Reason.INVALID_INPUT, f"Give a `task_id`; the open tasks are: {ids}{more}.")
