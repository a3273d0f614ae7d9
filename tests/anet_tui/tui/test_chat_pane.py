import pytest

from anet_tui.tui.state import conversation
from hub.protocol.approvals import Decision
from hub.protocol.tasks.models import TaskFilter
from tests.support.claude import CLAUDE, claude_env
from tests.support.model import Gate, ScriptedModel, Tool
from tests.support.waiting import eventually


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
async def llama(client, model):
    return await client.create_node(
        alias="llama", runtime="openai", model="m", url=model.openai_url
    )


async def say(me, text):
    me.type(text)
    await me.press("enter")
    await me.see(f"You said: {text}", "Write to")


async def test_markdown_streams_and_can_be_interrupted(control_room, llama, model):
    model.on("plan", "# The plan\n\nUse **Vec<T>** ", "and `x`.", Gate(), "never")
    async with control_room() as me:
        await me.press("enter", "ctrl+c")
        await me.see("Nothing is running in this conversation.")
        me.type("plan")
        await me.press("enter")
        await me.see("The plan", "Use Vec<T> and x.", "ctrl+c interrupt", without=["# The"])
        await me.press("ctrl+c")
        await me.see("■ canceled", "Use Vec<T> and x.", without=["ctrl+c interrupt"])


async def test_history_returns_and_conversations_stay_apart(control_room, llama, model):
    async with control_room(pane="5") as me:
        await say(me, "one")
    async with control_room(pane="5") as me:
        await me.see("You said: one")
        await say(me, "two")
        await me.press("ctrl+n")
        await me.see("A new conversation", without=["You said"])
        await say(me, "fresh")
        await me.press("ctrl+o")
        await me.see("2 turns", "1 turn ")
        await me.press("down", "enter")
        await me.see("You said: two", without=["fresh"])
        await say(me, "three")
    asked = [[text for role, text in request.said if role == "user"] for request in model.requests]
    assert asked == [["one"], ["one", "two"], ["fresh"], ["one", "two", "three"]]


async def test_a_paste_is_one_turn(control_room, client, echo):
    async with control_room(pane="5") as me:
        me.paste("def f():\r\treturn 1")
        await me.see("return 1")
        await me.press("ctrl+j")
        me.type("q")
        await me.press("enter")
        await me.see("◆ parrot")
    [task] = (await client.hub.tasks(TaskFilter())).tasks
    assert (await client.hub.task(task.id)).text == "def f():\n\treturn 1\nq"


async def test_each_node_keeps_its_draft(control_room, echo, gated):
    async with control_room() as me:
        me.type("5for the parrot")
        await me.press("escape", "j")
        await me.see("Write to slow", without=["for the parrot"])
        await me.press("k")
        await me.see("for the parrot")


@pytest.mark.slow
async def test_losing_the_node_while_writing_is_pointed_out(control_room, client, echo, gated):
    async with control_room() as me:
        me.type("5for the parrot")
        await me.see("for the parrot")
        await client.delete_node("parrot")
        await me.see("parrot has left the list", "Write to slow")


@pytest.mark.slow
async def test_a_refused_turn_stays_in_the_text_box(control_room, echo, gated, send, monkeypatch):
    monkeypatch.setattr("hub.protocol.limits.OPEN_TASKS_PER_NODE", 1)
    await send("slow", "busy")
    async with control_room() as me:
        await me.press("j", "enter")
        await me.see("begun: busy")
        me.type("precious words")
        await me.press("enter")
        await me.see("✗ ", "precious words", without=["Write to slow"])


@pytest.mark.slow
async def test_a_long_conversation_loads_from_its_end(control_room, echo, send, monkeypatch):
    monkeypatch.setattr(conversation, "TURNS_AT_A_TIME", 2)
    first = await send("parrot", "turn 0", wait=True)
    for number in (1, 2):
        await send("parrot", f"turn {number}", continues=first.id, wait=True)
    async with control_room(size=(80, 40), pane="3") as me:
        await me.see("turn 0")
        await me.press("f")
        await me.see("ctrl+g shows earlier turns", "turn 1", "turn 2", without=["turn 0"])
        await me.press("ctrl+g")
        await me.see("turn 0", without=["ctrl+g"])
        await send("parrot", "from a shell", continues=first.id)
        await me.see("from a shell")


@pytest.mark.slow
async def test_a_denied_tool_is_shown(control_room, client, model, send, tmp_path):
    model.on("tidy", Tool("Bash", command="rm precious")).then("I was not allowed.")
    env = claude_env(model, tmp_path / "claude")
    await client.create_node(alias="claude", runtime="claude-code-cli", command=[CLAUDE], env=env)
    await send("claude", "tidy up")
    (asked,) = await eventually(client.hub.approvals)
    await client.hub.decide(asked.id, Decision(allowed=False))
    async with control_room(pane="5") as me:
        await me.see("⊘ denied", "rm precious", "I was not allowed.")
        await me.press("escape", "3")
        await me.see("Steps", "⊘ denied", "rm precious")


@pytest.mark.slow
async def test_a_correction_typed_in_one_burst_keeps_its_order(control_room, echo):
    async with control_room() as me:
        me.type(["5", *"cat", "backspace", *"r", "home", *"a ", "enter"])
        await me.see("◆ parrot", "│ a car ")
