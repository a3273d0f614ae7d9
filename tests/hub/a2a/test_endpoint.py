"""a2a-sdk's client against a real daemon."""

import asyncio
import json

import pytest
from a2a import types
from a2a.helpers import new_data_part
from a2a.utils import errors

from hub.protocol.accounts.models import NewToken
from hub.protocol.tasks.models import TaskFilter
from hub.protocol.tasks.work import HandReply
from tests.hub.a2a.outsider import assembled, facts, result, state
from tests.support.agents import GATED, ended, gone, release, runs
from tests.support.hub import send
from tests.support.waiting import eventually


async def newest(client):
    return (await eventually(lambda: listed(client)))[0]


async def listed(client):
    return (await client.hub.tasks(TaskFilter())).tasks


async def until_output(stream):
    events = []
    while not assembled(events):
        events.append(await anext(stream))
    return events


async def test_a_send_waits_for_the_signed_result(agent):
    echo = await agent("écho", "echo")
    task = await echo.send("Grüße,\u2028你好\r\n")
    assert (state(task), result(task)) == ("COMPLETED", "Grüße,\u2028你好\r\n")
    assert facts(task)["anet.receipt_verified"] == "verified"
    assert await echo.get(task.id) == task
    assert len(task.history) == 1 and not (await echo.get(task.id, history_length=0)).history


async def test_a_replay_starts_no_second_run(agent, project):
    counted = await agent("n", command=["sh", "-c", "echo $$ >> runs; cat"])
    data = {f"key{n}": n for n in range(20)}
    both = [counted.send("a", new_data_part(data), message_id="m") for _ in range(2)]
    first, second = await asyncio.gather(*both)
    assert first.id == second.id and len(runs(project)) == 1
    assert result(first) == f"a\n{json.dumps(data, sort_keys=True)}"
    with pytest.raises(errors.InvalidParamsError) as caught:
        await counted.send("b", message_id="m")
    assert caught.value.data == {"anet.reason": "message_id_reused"}


async def test_a_stream_shows_live_output_and_ends_in_the_result(agent, project):
    stream = (await agent("n", command=GATED)).stream("then this")
    events = await until_output(stream)
    assert events[0].HasField("task") and assembled(events) == "started "
    await eventually(lambda: release(project))
    events += [event async for event in stream]
    assert assembled(events) == "started then this"
    assert events[-2].artifact_update.last_chunk
    assert state(events[-1].status_update) == "COMPLETED"
    assert facts(events[-1].status_update)["anet.receipt_verified"] == "verified"


async def test_a_late_subscriber_gets_all_output_and_sees_the_cancel(agent, project):
    gated = await agent("n", command=GATED)
    task = await gated.send("work", wait=False)
    (pid,) = await eventually(lambda: runs(project))
    stream = gated.subscribe(task.id)
    assert assembled(await until_output(stream)) == "started "
    assert state(await gated.cancel(task.id)) == "CANCELED"
    assert [state(event.status_update) async for event in stream] == ["CANCELED"]
    await eventually(lambda: gone(pid))


async def test_an_ended_task_stays_ended(agent, client):
    failing = await agent("n", command=["false"])
    task = await failing.send("work")
    assert (state(task), facts(task)["anet.reason"]) == ("FAILED", "backend_failed")
    with pytest.raises(errors.TaskNotCancelableError):
        await failing.cancel(task.id)
    with pytest.raises(errors.UnsupportedOperationError):
        await failing.send("more", task_id=task.id)
    with pytest.raises(errors.UnsupportedOperationError):
        await anext(failing.subscribe(task.id))
    assert (await client.hub.retry(task.id)).id != task.id
    assert await failing.get(task.id) == task


async def test_a_task_id_answers_a_question(agent, client):
    desk = await agent("desk", "manual")
    sending = asyncio.create_task(desk.send("Book a table."))
    task_id = (await newest(client)).id
    question = HandReply(task_id=task_id, state="input-required", text="When?")
    await client.daemon.reply("desk", question)
    asked = await sending
    assert (state(asked), asked.status.message.parts[0].text) == ("INPUT_REQUIRED", "When?")
    with pytest.raises(errors.InvalidParamsError):
        await desk.send("At 8.", task_id=task_id, context_id="another")

    stream = desk.stream("At 8.", task_id=task_id)
    assert (await anext(stream)).task.id == task_id
    await client.daemon.reply("desk", HandReply(task_id=task_id, state="completed", text="Done."))
    assert assembled([event async for event in stream]) == "Done."
    history = (await desk.get(task_id)).history
    assert [said.parts[0].text for said in history] == ["Book a table.", "When?", "At 8."]


async def test_files_travel_both_ways(agent):
    copy = 'ls "$ANET_FILES_IN"; cat "$ANET_FILES_IN"/* > "$ANET_FILES_OUT/back.png"'
    copier, data = await agent("n", command=["sh", "-c", copy]), bytes(range(256)) * 8_000
    file = types.Part(raw=data, filename="../up.bin")
    streamed = [event async for event in copier.stream(file)][-2].artifact_update.artifact
    task = await copier.send(file)
    assert result(task) == "up.bin\n"
    for back in (task.artifacts[0].parts[-1], streamed.parts[-1]):
        assert (back.filename, back.media_type, back.raw) == ("back.png", "image/png", data)


async def test_a_refused_message_leaves_no_uploads(agent, client):
    echo = await agent("echo", "echo")
    ended = await echo.send("Hello.")
    with pytest.raises(errors.UnsupportedOperationError):
        await echo.send(types.Part(raw=b"unused"), task_id=ended.id)
    assert (await client.hub.accounts.clear_uploads()).files == 0


async def test_a_list_has_only_what_was_sent_to_this_node(agent, client):
    echo, other = await agent("echo", "echo"), await agent("other", "echo")
    ids = [(await echo.send(f"task {n}", context_id=f"talk-{n % 2}")).id for n in range(5)]
    elsewhere = await other.send("not here")
    first = await echo.list(page_size=3)
    rest = await echo.list(page_size=3, page_token=first.next_page_token)
    assert [task.id for task in [*first.tasks, *rest.tasks]] == ids[::-1]
    assert (first.total_size, rest.total_size, rest.next_page_token) == (5, 5, "")
    assert not first.tasks[0].artifacts
    odd = await echo.list(context_id="talk-1", include_artifacts=True)
    assert [result(task) for task in odd.tasks] == ["task 3", "task 1"]
    since = await echo.list(status_timestamp_after=first.tasks[1].status.timestamp)
    assert [task.id for task in since.tasks] == [ids[4], ids[3]]
    for status in ("TASK_STATE_WORKING", "TASK_STATE_AUTH_REQUIRED"):
        assert not (await echo.list(status=status)).tasks
    for task_id in (elsewhere.id, ids[0][:8], ""):
        with pytest.raises(errors.TaskNotFoundError):
            await echo.get(task_id)


async def test_a_sender_keeps_a_task_that_was_reassigned(agent, client):
    gated, _ = await agent("n", command=GATED), await agent("echo", "echo")
    stream = gated.stream("work")
    events = await until_output(stream)
    task_id = events[0].task.id
    await client.hub.reassign(task_id, "echo")
    assert assembled(events + [event async for event in stream]) == "work"
    assert result(await gated.get(task_id)) == "work"


async def test_revoking_a_token_ends_its_streams_and_waits(agent, client, visit, daemon):
    await agent("n", command=GATED)
    token_id, token = await client.hub.accounts.create_token(NewToken(name="script"))
    script = await visit(client.hub, "n", token)
    stream = script.stream("one")
    await until_output(stream)
    waiting = asyncio.create_task(script.send("two"))

    async def both_sent():
        return len(await listed(client)) == 2

    await eventually(both_sent)
    await client.hub.accounts.revoke_token(token_id)
    for call in (waiting, anext(stream)):
        with pytest.raises(errors.InternalError, match="rights have changed"):
            await call


async def test_a_client_that_leaves_costs_nothing_and_the_work_goes_on(
    agent, client, daemon, project
):
    stream = (await agent("n", command=GATED)).stream("work")
    task = (await until_output(stream))[0].task
    await stream.aclose()
    await eventually(lambda: not daemon.hub.own.bus.listeners(task.id))
    await eventually(lambda: release(project))
    assert (await ended(client, task)).result == "started work"


async def test_a_task_sent_another_way_is_its_senders_too(agent, client):
    echo = await agent("echo", "echo")
    task = await ended(client, await send(client.hub, "echo", "by command"))
    assert result(await echo.get(task.id)) == "by command"
