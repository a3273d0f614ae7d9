"""`anet send`, `anet message` and `anet broadcast`."""

import asyncio
import contextlib
import json
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Annotated

import typer

from anet_tui.cli.support.common import (
    NodeName,
    acting_aid,
    print_task,
    task_json,
    with_node_client,
)
from anet_tui.cli.support.output import (
    AsJson,
    Exit,
    note,
    print_answer,
    print_json,
    print_result,
    print_table,
    print_text,
    writes,
)
from anet_tui.cli.support.signals import read_input
from anet_tui.cli.tasks.files import Attach, check_attachments, uploaded
from anet_tui.cli.tasks.text import how_to_pay, quote
from anet_tui.cli.tasks.wait import (
    Timeout,
    exit_code,
    explain_standstill,
    explain_turn_ahead,
    interrupt_with,
    require_genuine,
    show_question,
    wait_for,
)
from anet_tui.client.client import Client
from anet_tui.client.pause import turn_to_interrupt
from anet_tui.formatting.advice import with_advice
from hub.protocol import limits
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import AID
from hub.protocol.identity.receipts import verify_result
from hub.protocol.identity.signing import unverified
from hub.protocol.messages import NewMessage
from hub.protocol.payments.skills import SkillCall
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import NewTask, Priority, Task, TaskSummary, Work

Words = Annotated[
    list[str] | None,
    typer.Argument(metavar="[TEXT] [-]", help="Without it, stdin. `TEXT -` joins both."),
]
MessageId = Annotated[
    str | None, typer.Option(help="Makes a resend safe: the same id never sends twice.")
]
PriorityOption = Annotated[Priority, typer.Option(help="Its place in the node's queue.")]
NoAsk = Annotated[
    bool, typer.Option("--no-ask", help="Deny requests for permission, and never wait for one.")
]
Ttl = Annotated[float | None, typer.Option(help="Expire if not started within these seconds.")]


@contextlib.asynccontextmanager
async def canceled_if_cut_short(
    client: Client, sending: Awaitable[TaskSummary]
) -> AsyncIterator[TaskSummary]:
    """Send a task and cancel it if the block fails. The send always finishes, to get its id."""
    sent = asyncio.ensure_future(sending)
    try:
        yield await asyncio.shield(sent)
    except BaseException:
        await _cancel(client, await sent, "The wait was cut short", Reason.CANCELED)
        raise


async def give_up_on(client: Client, task: TaskSummary) -> bool:
    """Cancel a task that the command stops waiting for. Return False if it already ended."""
    if task.state.ended:
        return False
    if task.state is State.HELD:
        why = f"{task.node} holds it until its owner admits it"
        return await _cancel(client, task, why, Reason.PENDING_APPROVAL)
    if task.waits_for_someone:
        why = f"{task.node} waits for {'payment' if task.skill else 'an answer'}"
        return await _cancel(client, task, why, task.reason or Reason.INPUT_REQUIRED)
    return await _cancel(client, task, "The time ran out", Reason.TIMEOUT)


async def _cancel(client: Client, task: TaskSummary, why: str, reason: str) -> bool:
    try:
        task = await client.hub.cancel(task.id)
    except AnetError as error:
        if error.reason is Reason.TASK_ENDED:
            return False
        note(f"{why}, and the task could not be canceled; run `anet task cancel {task.id}`.")
        return True
    if task.state.ended and task.state is not State.CANCELED:
        return False  # Only its parts were still open.
    how = "canceled" if task.state is State.CANCELED else f"{task.state} all the same"
    note(f"anet: {why}, and task {task.id} is {how}. [{reason}]")
    return True


@with_node_client
async def send(
    client: Client,
    node: NodeName,
    words: Words = None,
    wait: Annotated[bool, typer.Option("--wait", "-w", help="Print the result.")] = False,
    timeout: Timeout = None,
    cancel: Annotated[
        bool,
        typer.Option("--cancel-on-timeout", help="Cancel it if the wait ends before it does."),
    ] = False,
    no_ask: NoAsk = False,
    notify: Annotated[
        bool, typer.Option("--notify", help="Post the result to the paired phone.")
    ] = False,
    continues: Annotated[
        str | None,
        typer.Option("--continue", metavar="TASK", help="Answer or follow up that task."),
    ] = None,
    interrupt: Annotated[
        bool, typer.Option("--interrupt", help="Stop the turn under way, and go next in its place.")
    ] = False,
    attach: Attach = None,
    skill: Annotated[
        str | None, typer.Option(metavar="ID", help="Call this skill, in place of a text.")
    ] = None,
    arguments: Annotated[
        str | None, typer.Option("--args", metavar="JSON", help="The skill's; `-` reads stdin.")
    ] = None,
    priority: PriorityOption = Priority.NORMAL,
    message_id: MessageId = None,
    ttl: Ttl = None,
    as_json: AsJson = False,
) -> None:
    """Give a node a task, signed if you act as an identity. Prints its id, or its result."""
    if timeout is not None and not wait:
        raise typer.BadParameter("--timeout bounds --wait; add --wait, or use --ttl.")
    if cancel and timeout is None:
        raise typer.BadParameter("--cancel-on-timeout goes with --wait and --timeout.")
    if skill is None and arguments is not None:
        raise typer.BadParameter("--args goes with --skill.")
    if skill is not None and (words or attach or continues or interrupt):
        raise typer.BadParameter(
            "A skill takes --args, and no text, --attach, --continue or --interrupt."
        )
    check_attachments(attach or [])
    text = read_text(words) if skill is None else _skill_call(skill, arguments).text
    if interrupt and not continues:
        continues = (await turn_to_interrupt(client, node)).id
    work = {"text": text, "priority": priority, "ttl": ttl, "continues": continues}
    work |= {"no_ask": no_ask, "calls_skill": bool(skill)}
    if notify:
        await _notify(client, None)
    me = acting_aid(client)
    async with contextlib.AsyncExitStack() as guard:
        files = await guard.enter_async_context(uploaded(client, attach or [], me, node))
        with _sending(message_id, goes_on=not cancel) as once:
            new = build(NewTask, to=node, message_id=once, files=files, **work)
            sending = client.daemon.send(me, new) if me else client.hub.send(new)
            if cancel:
                sent = await guard.enter_async_context(canceled_if_cut_short(client, sending))
            else:
                sent = await sending
                guard.enter_context(_named_if_cut_short(sent))
        if notify:
            await _notify(client, sent.id)
        if no_ask and not sent.no_ask:
            note("The task began without --no-ask, so its requests for permission still wait.")
        if interrupt and sent.state is State.QUEUED:
            await interrupt_with(client, sent)
        elif continues:
            await explain_turn_ahead(client, sent)
        await explain_standstill(client, sent)
        if wait:
            sent = await wait_for(client, sent, timeout, goes_on=not cancel)
        given_up = cancel and await give_up_on(client, sent)
    if given_up:
        raise typer.Exit(await _given_up(client, sent, as_json))
    if not (wait or as_json):
        print_text(sent.id)
    settled = wait or sent.waits_for_someone or sent.state is State.REJECTED
    if sent.pay_state == "required" and not settled:
        note(f"{quote(sent)}\nThe task waits for payment; {how_to_pay(sent)}.")
    if not (settled or as_json):
        return
    ended_meanwhile = cancel and not sent.state.ended
    task = (
        sent if isinstance(sent, Task) and not ended_meanwhile else await client.hub.task(sent.id)
    )
    if as_json:
        print_json(task_json(task, verify_result(task, new)))
    if wait and task.state is State.COMPLETED:
        require_genuine(task, new)
        if AID.fullmatch(node) and task.node_aid != node:
            raise unverified(f"Task {task.id} was answered by {task.node}, not by the AID it names")
        if not as_json:
            print_result(task.result or "")
    if settled:
        raise typer.Exit(exit_code(task))


@with_node_client
async def message(
    client: Client,
    node: NodeName,
    words: Words = None,
    message_id: MessageId = None,
    as_json: AsJson = False,
) -> None:
    """Leave a node a message, which starts no run. Prints its id."""
    text, me = read_text(words), acting_aid(client)
    with _sending(message_id) as once:
        new = build(NewMessage, to=node, text=text, message_id=once)
        sent = await (client.daemon.send_message(me, new) if me else client.hub.send_message(new))
    print_answer(as_json, sent, sent.id)


@with_node_client
async def broadcast(
    client: Client,
    words: Words = None,
    priority: PriorityOption = Priority.NORMAL,
    message_id: MessageId = None,
    ttl: Ttl = None,
    as_json: AsJson = False,
) -> None:
    """Give every node the same task. Prints a task id for each."""
    work = {"text": read_text(words), "priority": priority, "ttl": ttl}
    with _sending(message_id) as once:
        new, me = build(Work, message_id=once, **work), acting_aid(client)
        sent = await (client.daemon.broadcast(me, new) if me else client.hub.broadcast(new))
    if not sent.tasks and not sent.skipped:
        raise AnetError(Reason.NODE_NOT_FOUND, "There are no nodes; run `anet node create` first.")
    if as_json:
        print_json(sent)
    else:
        print_table(["TASK", "STATE", "NODE"], ([t.id, t.state, t.node] for t in sent.tasks))
    for skipped in sent.skipped:
        note(f"Not sent to {skipped.node}: {with_advice(AnetError.from_json(dict(skipped)))}")
    raise typer.Exit(Exit.FAILED if sent.skipped else Exit.DONE)


def read_text(words: list[str] | None, limit: int = limits.TEXT_BYTES) -> str:
    if words and words[-1] != "-":
        return " ".join(words)
    if sys.stdin.isatty():
        note("Type the text, then press Ctrl-D.")
    piped = read_input(sys.stdin.fileno(), limit + 1)
    if len(piped) > limit:
        raise limits.too_large("The text", limit)
    try:
        text = piped.decode()
    except UnicodeDecodeError as error:
        line = piped.count(b"\n", 0, error.start) + 1
        raise AnetError(
            Reason.INVALID_INPUT,
            f"Line {line} of the input is not UTF-8 text; convert it, for example with `iconv`.",
        ) from None
    return f"{' '.join(words[:-1])}\n\n{text}" if words and words[:-1] else text


async def _given_up(client: Client, before: TaskSummary, as_json: bool) -> Exit:
    if as_json:
        print_task(await client.hub.task(before.id))
    elif before.state is State.INPUT_REQUIRED:
        show_question(await client.hub.task(before.id))
    return Exit.NEEDS_SOMEONE if before.waits_for_someone else Exit.WAIT_RAN_OUT


async def _notify(client: Client, task_id: str | None) -> None:
    """Have the task's result posted to the paired phone. Without a task, only check pairing."""
    from channels.control.client import ChannelClient  # A plain send starts sooner without it.

    try:
        await ChannelClient(client.daemon).notify(task_id)
    except AnetError:
        if task_id:
            note(f"Task {task_id} was sent, but no phone will hear of it.")
        raise


def _skill_call(skill: str, typed: str | None) -> SkillCall:
    try:
        arguments = {} if typed is None else json.loads(read_text([typed]))
    except (ValueError, RecursionError) as error:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"""--args is not valid JSON ({error}); write an object, as in '{{"n": 1}}'.""",
        ) from None
    return build(SkillCall, skill=skill, args=arguments)


@contextlib.contextmanager
def _named_if_cut_short(task: TaskSummary) -> Iterator[None]:
    """Print the task's id if the block is interrupted before anything is printed."""
    before = writes()
    try:
        yield
    except asyncio.CancelledError:
        if writes() == before:
            note(f"Task {task.id} was sent, and goes on.")
        raise


@contextlib.contextmanager
def _sending(message_id: str | None, goes_on: bool = True) -> Iterator[str]:
    """Yield the message id for a send, and print it if the hub's reply is lost."""
    once = str(uuid.uuid4()) if message_id is None else message_id
    advice = f"It may have arrived; to be safe, send it again with --message-id {once}."
    try:
        yield once
    except asyncio.CancelledError:
        if goes_on:
            note(advice)
        raise
    except AnetError as error:
        # Storage can fail at the COMMIT, after the task is written.
        in_doubt = error.reason in (Reason.HUB_UNREACHABLE, Reason.STORAGE_FAILED)
        if in_doubt and not error.facts.get("never_sent"):
            note(advice)
        raise
