"""From a message to its answer."""

import sys
from pathlib import Path

import pytest

from channels.outgoing import chat_sender, task_updates
from hub.protocol.identity.receipts import verify_result
from hub.protocol.tasks.models import TaskFilter
from tests.support.hub import refused, send
from tests.support.waiting import eventually

ACP_AGENT = [sys.executable, str(Path(__file__).parents[1] / "support" / "acp_agent.py")]


async def tasks_by_word(client):
    found = (await client.hub.tasks(TaskFilter())).tasks
    return {task.title: task for task in found}


async def test_a_message_is_an_ordinary_task(client, owner):
    owner.say("hello")
    await owner.sees("re: hello")
    task = await client.hub.task((await tasks_by_word(client))["hello"].id)
    assert (task.sender, task.guest.standing) == ("telegram:ada", "owner")
    assert [step.state for step in task.timeline][-1] == "completed"
    assert verify_result(task).status == "verified"


async def test_one_conversation_for_each_chat_and_topic_until_new(client, owner):
    seven, eight = owner.in_group(topic=7), owner.in_group(topic=8)
    for phone, text in ((owner, "a"), (owner, "b"), (seven, "c"), (eight, "d"), (seven, "e")):
        phone.say(text if phone is owner else f"@anet_bot {text}")
        await phone.sees(f"re: {text}")
    owner.say("/new")
    owner.say("f")
    await owner.sees("re: f")
    context = {word: task.context_id for word, task in (await tasks_by_word(client)).items()}
    assert (context["a"], context["c"]) == (context["b"], context["e"])
    assert len(set(context.values())) == 4
    assert (seven.texts, eight.texts) == (["re: c", "re: e"], ["re: d"])


async def test_the_answer_grows_in_one_message(channels, owner, agent):
    owner.say("slow")
    agent.steps.put_nowait("One")
    draft = await owner.sees("One")
    assert (await channels.transcript("telegram", "11"))[-1].delivery == "writing"
    agent.steps.put_nowait(", two")
    await owner.sees("One, two")
    agent.steps.put_nowait(", three")
    agent.steps.put_nowait(None)

    async def sent():
        return (await channels.transcript("telegram", "11"))[-1].delivery == "sent"

    await eventually(sent)
    assert owner.messages[1:] == [draft]
    assert draft.text == "One, two, three"


async def test_a_late_answer_is_a_new_message_which_rings(owner, agent, monkeypatch):
    monkeypatch.setattr(chat_sender, "FRESH_SECONDS", 0)
    owner.say("slow")
    agent.steps.put_nowait("All of it")
    draft = await owner.sees("All of it")
    agent.steps.put_nowait(None)
    await eventually(lambda: draft not in owner.messages)
    assert owner.texts[1:] == ["All of it"]


async def test_a_long_answer_arrives_whole(owner):
    owner.say("repeat 2000")
    await owner.sees("line 1999")
    assert "\n".join(owner.texts[1:]).split("\n") == [f"line {n} 🙂" for n in range(2000)]
    owner.say("repeat 20000")
    name, data = await eventually(lambda: owner.messages[-1].file)
    assert (name, data.decode().count("🙂")) == ("answer.txt", 20000)


@pytest.mark.slow
async def test_a_models_markdown_is_kept_and_a_programs_output_is_left_alone(client, owner):
    text = "**bold** and `a<b`\n\n```py\nif a_b * c:\n    pass\n```\n"
    owner.say(text)
    assert (await owner.sees("bold")).text == f"re: {text}".strip()
    await client.create_node(alias="model", runtime="acp", command=ACP_AGENT)
    owner.say("/use model")
    owner.say(text)
    answer = await owner.sees("</channel>")
    assert [answer.styled(style) for style in ("bold", "code", "pre")] == [
        ["bold"],
        ["a<b"],
        ["if a_b * c:\n    pass"],
    ]


async def test_code_and_links_that_were_typed_reach_the_agent(owner):
    entities = [
        {"type": "code", "offset": 3, "length": 2},
        {"type": "text_link", "offset": 6, "length": 4, "url": "https://example.com/"},
    ]
    owner.say("🙂 ls docs", entities=entities)
    await owner.sees("re: 🙂 `ls` docs (https://example.com/)")


async def test_photos_and_documents_go_in_and_files_come_out(client, owner):
    shout = 'cd "$ANET_FILES_IN"; for f in *; do tr a-z A-Z < $f > "$ANET_FILES_OUT/$f"; done'
    command = ["sh", "-c", f"{shout}; printf shouted"]
    await client.create_node(alias="shout", runtime="command", command=command)
    owner.say("/use shout")
    sizes = [owner.file(b"small", width=9, height=9), owner.file(b"large", width=90, height=90)]
    owner.say(photo=sizes, caption="files", media_group_id="1")
    owner.say(document=owner.file(b"notes", file_name="../n.txt"), media_group_id="1")
    owner.say(document=owner.file(b"", file_name="void"), media_group_id="1")
    await owner.sees("void cannot be sent")
    files = dict(message.file for message in owner.messages if message.file)
    assert (files["n.txt"], sorted(files.values())) == (b"NOTES", [b"LARGE", b"NOTES"])
    assert owner.texts.count("shouted") == 1


async def test_what_no_agent_can_take_is_named(owner, agent):
    sticker = {"type": "regular", "width": 1, "height": 1, "is_animated": False, "is_video": False}
    owner.say(sticker=owner.file(b"s", **sticker))
    owner.say(voice=owner.file(b"v", duration=1))
    owner.say(document=owner.file(bytes(21 * 2**20), file_name="big.zip"))
    for words in ("cannot take a sticker", "cannot take a voice note", "big.zip is over the 20 MB"):
        await owner.sees(words)
    assert agent.prompts == []


async def test_a_failure_keeps_what_was_written_and_a_retry_comes_back(client, owner, agent):
    owner.say("fail")
    assert (await owner.sees("The model is down.")).text.startswith("half of it")
    await client.hub.retry((await tasks_by_word(client))["fail"].id)
    await eventually(lambda: sum("The model is down." in text for text in owner.texts) == 2)


async def test_a_chat_is_told_why_it_waits(client, owner, monkeypatch):
    monkeypatch.setattr(task_updates, "SILENT_SECONDS", 0.05)
    await client.control_node("agent", "stop")
    owner.say("anyone")
    await owner.sees("stopped")
    await client.control_node("agent", "start")
    await owner.sees("re: anyone")
    await client.delete_node("agent")
    owner.say("and now")
    await owner.sees("node is gone")


async def test_the_owners_commands(client, owner, friend, agent):
    await client.create_node(alias="other", runtime="echo")
    for command, reply in (
        ("/cancel", "Nothing is being worked on"),
        ("/use nobody", "/nodes lists them"),
        ("/use@anet_bot other", "now talks to other"),
        ("/nodes", "other (echo): idle ← this chat"),
        ("/etc/hosts is wrong", "re: /etc/hosts"),
        ("/pause other", "Paused other."),
        ("/resume", "Resumed"),
    ):
        owner.say(command)
        await owner.sees(reply)
    owner.say("slow")
    friend.say("slow too")
    await eventually(lambda: len(agent.prompts) == 3)
    owner.say("/cancel")
    await owner.sees("was canceled")
    owner.say("/tasks")
    await owner.sees("running, agent: slow too")
    owner.say(f"/cancel {(await tasks_by_word(client))['slow too'].id[:8]}")
    await friend.sees("was canceled")
    assert (await tasks_by_word(client))["slow"].node == "other"


async def test_a_notified_result_can_be_replied_to(client, channels, owner):
    await client.create_node(alias="other", runtime="echo")
    task = await send(client.hub, "other", "report")
    await channels.notify(task.id)
    posted = await owner.sees("other: report\n\nre: report")
    owner.say("more", reply_to=posted)
    await owner.sees("re: more")
    more = (await tasks_by_word(client))["more"]
    assert (more.node, more.context_id) == ("other", task.context_id)
    await channels.refuse(None, owner.id)
    with refused("wrong_state", "No phone is paired"):
        await channels.notify(None)


async def test_a_group_is_not_shown_the_list_of_tasks(owner):
    owner.say("a private matter")
    await owner.sees("re: a private matter")
    group = owner.in_group()
    group.say("/tasks@anet_bot")
    assert "a private matter" not in str(await eventually(lambda: group.texts))
    await group.sees("in our private chat")
