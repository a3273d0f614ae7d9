"""Sign and verify requests and receipts. A signature proves authorship, not correctness."""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from jwt import PyJWTError, api_jws
from pydantic import ValidationError

from hub.protocol.base import Model
from hub.protocol.errors import AnetError
from hub.protocol.identity.keys import KeyLog, Seconds
from hub.protocol.identity.signing import Keys, Signer, content_id, unverified
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task, TaskSummary, Words
from hub.support.clock import earliest_now


class Digest(Model):
    """The hashes that identify a message without revealing its content."""

    text_cid: str
    files: list[tuple[str, str]]

    @classmethod
    def of(cls, text: str, files: Sequence[FileRef] = ()) -> "Digest":
        named = [(content_id(file.name.encode()), file.cid) for file in files]
        return cls(text_cid=content_id(text.encode()), files=named)


class _Signed(Model):
    at: Seconds


class Request(_Signed):
    type: Literal["anet.request/1"]
    sender: str
    provider: str
    message_id: str
    request: Digest


class Receipt(_Signed):
    type: Literal["anet.receipt/1"]
    provider: str
    requester: str
    task_id: str
    requests: list[Digest]
    """The task's text, and then each of the sender's follow-ups."""
    result: Digest


class Verification(NamedTuple):
    status: Literal["verified", "mismatch", "unverified", "unknown"]
    """`unknown`: nothing was signed. `unverified`: it was, but cannot be checked from here."""
    problem: str | None = None


S = TypeVar("S", bound=_Signed)


def sign_request(signer: Signer, provider: str, message_id: str, words: Words) -> str:
    request = Request(
        type="anet.request/1",
        at=int(time.time()),
        sender=signer.aid,
        provider=provider,
        message_id=message_id,
        request=Digest.of(words.text, words.files),
    )
    return signer.jws(request.model_dump(mode="json"))


def new_receipt(
    provider: str, requester: str, task_id: str, asked: Sequence[Words], result: Digest
) -> Receipt:
    return Receipt(
        type="anet.receipt/1",
        at=int(earliest_now()),  # Dated ahead, it would be void after the key's next rotation.
        provider=provider,
        requester=requester,
        task_id=task_id,
        requests=[Digest.of(words.text, words.files) for words in asked],
        result=result,
    )


def open_receipt(jws: str, log: KeyLog, provider: str | None = None) -> Receipt:
    keys = Keys(log, provider)
    receipt = _open(Receipt, jws, keys, "receipt")
    if receipt.provider != keys.aid:
        raise unverified("The receipt names another provider than the one that signed it")
    return receipt


def check_receipt(
    jws: str, log: KeyLog, task: TaskSummary, asked: Sequence[Words], result: Digest
) -> Receipt:
    """Verify that the task's node signed this result for this task, sender and request."""
    receipt = open_receipt(jws, log, task.node_aid)
    _require_equal(
        "receipt",
        task=(receipt.task_id, task.id),
        requester=(receipt.requester, task.sender_id),
        request=(receipt.requests, [Digest.of(w.text, w.files) for w in asked]),
        result=(receipt.result, result),
    )
    return receipt


def is_by_a_later_key(jws: str, log: KeyLog) -> bool:
    """Return whether `jws` names the key that the next rotation of `log` would add."""
    keys = Keys(log)
    try:
        kid = api_jws.get_unverified_header(jws).get("kid")
    except (PyJWTError, RecursionError, TypeError, ValueError):
        return False
    return kid == f"did:anet:{keys.aid}#{keys.current + 1}"


def check_request(
    jws: str, log: KeyLog, sender: str, provider: str | None, message_id: str | None, words: Words
) -> Request:
    request = _open(Request, jws, Keys(log, sender), "request")
    _require_equal(
        "signature",
        sender=(request.sender, sender),
        recipient=(request.provider, provider),
        message=(request.message_id, message_id),
        text=(request.request, Digest.of(words.text, words.files)),
    )
    return request


def verify_result(task: Task, sent: Words | None = None) -> Verification:
    """Verify a task's receipt. `sent` is the sender's own copy, which the hub cannot alter."""
    if task.state is not State.COMPLETED:
        return Verification("unknown")
    if task.receipt is None:
        owed = task.node_aid and task.readable
        return Verification("unknown", "The node has a key, but gave no receipt." if owed else None)
    if task.node_keys is None or task.node_aid is None or task.result is None:
        return Verification("unverified", "The provider's key log or the result is not at hand.")
    try:
        result = Digest.of(task.result, task.result_files)
        receipt = check_receipt(task.receipt, task.node_keys, task, task.asked, result)
        if sent and Digest.of(sent.text, sent.files) not in receipt.requests:
            raise unverified("The request is not the one that the receipt covers")
    except AnetError as error:
        return Verification("mismatch", error.message)
    return Verification("verified")


def verify_sender(task: Task) -> Verification:
    """Verify the sender's signature. Without one, only the hub's token check names the sender."""
    if task.signature is None:
        return Verification("unknown")
    if task.sender_keys is None:
        return Verification("unverified", "The sender's key log is not at hand.")
    try:
        named = task.sender_id, task.addressed_aid, task.message_id
        check_request(task.signature, task.sender_keys, *named, task.asked[0])
    except AnetError as error:
        return Verification("mismatch", error.message)
    return Verification("verified")


def _open(model: type[S], jws: str, keys: Keys, what: str) -> S:
    number, statement = keys.open(jws, what)
    try:
        opened = model.model_validate(statement)
    except ValidationError:
        raise unverified(f"What was signed is no {what}") from None
    if not keys.valid_at(number, opened.at):
        raise unverified(f"The {what} was signed with a key that had been replaced by then")
    return opened


def _require_equal(what: str, **pairs: tuple[Any, Any]) -> None:
    for name, (signed, found) in pairs.items():
        if signed != found:
            raise unverified(f"The {name} is not the one that the {what} covers")
