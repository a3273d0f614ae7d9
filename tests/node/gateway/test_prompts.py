import asyncio
import base64

from hub.protocol.agent_url import frames
from hub.protocol.agent_url.address import AgentAddress
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.tasks.models import TaskFilter
from hub.protocol.tasks.work import HandReply
from node.gateway.client.remote import Remote
from tests.support.agents import GATED, gone, release, runs
from tests.support.hub import refused
from tests.support.waiting import eventually


async def tasks(client, *states):
    return (await client.hub.tasks(TaskFilter(state=list(states)))).tasks


async def program(client, alias, script, **settings):
    await client.create_node(
        alias=alias, runtime="command", command=["sh", "-c", script], **settings
    )


async def test_a_prompt_is_a_task_whose_output_streams(client, ada, project):
    await client.create_node(alias="gated", runtime="command", command=GATED)
    number = ada.ask("prompt", agent="gated", message="two\nlines\n")
    assert (await ada.read())["params"]["text"] == "started "
    (task,) = await tasks(client, "running")
    assert task.sender == "gateway:ada"
    await eventually(lambda: release(project))
    final = await ada.answer()
    assert (final["id"], ada.streamed) == (number, "two\nlines\n")
    assert final["result"]["stopReason"] == "end_turn"
    assert final["result"]["response"] == "started two\nlines\n"


async def test_two_clients_at_once_get_their_own_answers(client, dial, token):
    await program(client, "cat", "cat", concurrency=2)
    callers = {name: await dial(await token(name)) for name in ("ada", "bob")}
    await asyncio.gather(
        *(raw.result("prompt", agent="cat", message=name * 50_000) for name, raw in callers.items())
    )
    assert all(raw.streamed == name * 50_000 for name, raw in callers.items())


async def test_a_conversation_is_its_creators(client, ada, dial, token, device):
    session = (await ada.result("prompt", agent="echo", message="one"))["sessionId"]
    again = await ada.result("prompt", agent="echo", message="two", sessionId=session)
    assert again["sessionId"] == session
    assert len({task.context_id for task in await tasks(client)}) == 1
    for other in (await dial(await token("bob")), device):
        assert await other.code("prompt", agent="echo", message="x", sessionId=session) == -32602
        assert await other.code("getMessages", sessionId=session) == -32602
        assert await other.code("deleteConversation", sessionId=session) == -32602
        assert await other.result("listSessions") == {"sessions": []}

    (row,) = (await ada.result("listConversations", agentId="echo"))["conversations"]
    assert (row["sessionId"], row["title"], row["lastMessage"]) == (
        session,
        "one",
        again["response"],
    )
    assert (await ada.result("sessions/list", agent="echo"))["sessions"][0]["turns"] == 2
    said = (await ada.result("getMessages", sessionId=session, limit=3))["messages"]
    assert [m["role"] for m in said] == ["assistant", "user", "assistant"]
    assert said[1]["content"] == "two"
    assert await ada.result("deleteConversation", sessionId=session) == {"success": True}
    assert await ada.code("prompt", agent="echo", message="x", sessionId=session) == -32602


async def test_a_question_ends_the_turn_and_the_next_prompt_answers_it(client, ada):
    await client.create_node(alias="desk", runtime="manual")

    async def reply(state, text):
        (task,) = await eventually(lambda: tasks(client, "queued", "accepted"))
        await client.daemon.reply("desk", HandReply(task_id=task.id, state=state, text=text))
        return (await ada.answer())["result"]

    ada.ask("prompt", agent="desk", message="Edit this")
    asked = await reply("input-required", "Which tone?")
    assert ada.streamed == asked["response"] == "Which tone?"
    ada.ask("prompt", agent="desk", message="Formal", sessionId=asked["sessionId"])
    assert (await reply("completed", "Done"))["response"] == "Done"
    assert len(await tasks(client)) == 1


async def test_leaving_cancels_the_task_and_ends_the_agent(client, ada, project):
    await client.create_node(alias="gated", runtime="command", command=GATED)
    ada.ask("prompt", agent="gated", message="work")
    await ada.read()
    ada.close()
    await eventually(lambda: tasks(client, "canceled"))
    await eventually(lambda: gone(runs(project)[0]))


async def test_a_waiting_client_is_kept_alive_and_told_of_a_cancel(client, ada, monkeypatch):
    monkeypatch.setattr(frames, "HEARTBEAT_SECONDS", 0.05)
    await client.control_node("echo", "stop")
    ada.ask("prompt", agent="echo", message="work")
    assert (await ada.read())["params"]["text"] == ""
    await client.hub.cancel((await tasks(client))[0].id)
    assert (await ada.answer())["result"]["stopReason"] == "cancelled"


async def test_only_the_owner_hears_a_failed_programs_words(client, ada, device):
    await program(client, "bad", "echo /srv/private >&2; exit 3")
    told = [(await raw.call("prompt", agent="bad", message="x"))["error"] for raw in (ada, device)]
    assert [error["code"] for error in told] == [-32603, -32603]
    assert ["/srv/private" in str(error) for error in told] == [False, True]


async def test_cwd_counts_only_inside_the_working_directory(client, ada, project):
    await program(client, "pwd", "pwd -P")
    (project / "sub").mkdir()
    (project / "out").symlink_to(project.parent)
    for cwd, expected in {"sub": project / "sub", "out": project, "/": project}.items():
        result = await ada.result("prompt", agent="pwd", message="x", cwd=cwd)
        assert result["response"] == f"{expected.resolve()}\n"


async def test_our_client_hears_that_its_folder_is_not_there(client, gateway, token):
    address = AgentAddress.parse((await gateway.status()).address_of("echo"))
    async with Remote.open(address, address.key_id, None) as remote:
        await remote.sign_in(await token())
        with refused("invalid_input", "--cwd"):
            await remote.prompt("x", len, lambda: None, cwd="mistyped")
    assert await tasks(client) == []


async def test_files_come_back_with_the_result(client, ada):
    await program(client, "maker", 'printf hi > "$ANET_FILES_OUT/a.txt"')
    (file,) = (await ada.result("prompt", agent="maker", message="x"))["files"]
    assert (file["name"], base64.b64decode(file["contentBase64"])) == ("a.txt", b"hi")


async def test_a_stranger_is_judged_by_the_inbound_policy(client, gateway, dial):
    await gateway.start(access="public")
    stranger = await dial()
    stranger.ask("prompt", agent="echo", message="hello")
    assert (await stranger.read())["params"]["status"] == "held"
    await client.hub.approve((await tasks(client, "held"))[0].id)
    session = (await stranger.answer())["result"]["sessionId"]
    assert "hello" in stranger.streamed

    await client.change_inbound("echo", InboundChange(policy="open"))
    other = await dial()
    assert await other.result("listSessions") == {"sessions": []}
    await other.result("prompt", agent="echo", message="again", sessionId=session)
    await client.change_inbound("echo", InboundChange(peers={"guest:gateway:127.0.0.1": "deny"}))
    refusal = (await other.call("prompt", agent="echo", message="x"))["error"]
    assert (refusal["code"], refusal["data"]["reason"]) == (-32600, "denied")


async def test_a_token_admits_its_holder_to_a_closed_node(client, ada):
    await client.change_inbound("echo", InboundChange(policy="closed"))
    assert "hello" in (await ada.result("prompt", agent="echo", message="hello"))["response"]
