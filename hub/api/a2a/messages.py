"""Convert an A2A client's message into a new task or an answer to an existing one."""

import contextlib
from collections.abc import AsyncIterator

from a2a import types
from a2a.utils.errors import ContentTypeNotSupportedError
from a2a.utils.task import validate_history_length
from google.protobuf.json_format import MessageToDict

from hub.api.a2a.errors import no_push
from hub.api.a2a.request import A2aRequest
from hub.protocol import limits
from hub.protocol.a2a import data_text
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.payments.skills import SkillCall
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.models import NewRemark, NewTask
from hub.protocol.tasks.trails import TRAIL_KEY
from hub.store.records import TaskRecord

_FILES_ALONE = "See the attached files."
_PAYMENT_STATUS = "x402.payment.status"


async def deliver(call: A2aRequest, request: types.SendMessageRequest) -> TaskRecord:
    message, hub = request.message, call.hub
    validate_history_length(request.configuration)
    if request.configuration.HasField("task_push_notification_config"):
        raise no_push()
    if not (message.message_id and message.parts and message.role == types.Role.ROLE_USER):
        raise _invalid("A message needs a messageId, the role ROLE_USER and parts; add them")
    files = [part for part in message.parts if part.HasField("raw")]
    if len(files) > limits.FILES_PER_MESSAGE:
        raise _invalid(f"A message takes {limits.FILES_PER_MESSAGE} files at most; send an archive")
    text = "\n".join(_text_of(part) for part in message.parts if not part.HasField("raw"))
    said = {
        "text": _FILES_ALONE if files and not text.strip() else text,
        "message_id": message.message_id,
    }

    if message.task_id:
        task = await call.task(message.task_id)
        if message.context_id not in ("", task.context_id):
            raise _invalid("The task is of another context; leave the contextId out")
        if task.pay_state and _PAYMENT_STATUS in message.metadata:
            return await _answer_quote(call, task, message.metadata[_PAYMENT_STATUS])
        async with _uploaded(call, files) as uploaded:
            remark = build(NewRemark, **said, files=uploaded)
            return await hub.remarks.follow_up(call.caller, task.id, remark)
    if calls_skill := any(map(_is_skill_call, message.parts)):
        if len(message.parts) > 1:
            raise _invalid("A skill's call is one data part alone; put the rest into its `args`")
        said["text"] = SkillCall.parse(text).text
    async with _uploaded(call, files) as uploaded:
        new = build(
            NewTask,
            **said,
            calls_skill=calls_skill,
            files=uploaded,
            to=call.node_name,
            context_id=message.context_id or None,
            stays_ended=True,
            trail=_trail_of(request),
        )
        return await hub.sending.task_to(call.caller, call.node, new)


def _trail_of(request: types.SendMessageRequest) -> object:
    if TRAIL_KEY not in request.metadata:
        return None
    try:
        return MessageToDict(request.metadata.fields[TRAIL_KEY])
    except ValueError:
        raise _invalid(f"`{TRAIL_KEY}` holds a number that is too large; leave it out") from None


def _is_skill_call(part: types.Part) -> bool:
    return set(part.data.struct_value.fields) in ({"skill"}, {"skill", "args"})


async def _answer_quote(call: A2aRequest, task: TaskRecord, status: object) -> TaskRecord:
    """Decline a quote. A client cannot pay: only a node's key can, within its limits."""
    if status != "payment-rejected":
        raise AnetError(
            Reason.CLIENT_PAYLOAD_UNSUPPORTED,
            "This agent takes no payment from an A2A client; the sending node's owner pays.",
        )
    if task.pay_state == "rejected":
        return task
    if task.pay_state != "required":
        raise AnetError(
            Reason.NO_PENDING_QUOTE, "The quote has been paid or has expired; use CancelTask."
        )
    return await call.hub.tasks.cancel(call.caller, task.id)


def _text_of(part: types.Part) -> str:
    if part.HasField("text"):
        return part.text
    if part.HasField("url"):
        raise ContentTypeNotSupportedError("This agent fetches no URL; send the file as `raw`.")
    if not part.HasField("data"):
        raise _invalid("A part has none of `text`, `raw` and `data`; give it one")
    try:
        return data_text(MessageToDict(part.data))
    except ValueError:
        raise _invalid("A data part holds a number that is too large; send it as text") from None


@contextlib.asynccontextmanager
async def _uploaded(call: A2aRequest, parts: list[types.Part]) -> AsyncIterator[list[FileRef]]:
    files = []
    async with call.hub.files.cleared_if_refused(call.caller) as cids:
        for part in parts:
            labels = {"name": part.filename or "file"}
            if part.media_type:
                labels["media_type"] = part.media_type
            data = part.raw
            cids.append(await call.hub.files.upload(call.caller, data))
            files.append(build(FileRef, **labels, size=len(data), cid=cids[-1]))
        yield files


def _invalid(problem: str) -> AnetError:
    return AnetError(Reason.INVALID_INPUT, f"{problem}.")
