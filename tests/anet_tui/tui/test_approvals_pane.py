import pytest

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from anet_tui.formatting.safe_text import safe
from anet_tui.tui.panes.approvals import queue
from hub.protocol.accounts.models import NewNetwork
from hub.protocol.approvals import Decision
from hub.protocol.events import Event
from hub.protocol.identity.receipts import verify_result
from hub.protocol.nodes.directory import Listing
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import NewRemark, NewTask
from hub.protocol.tasks.work import HandReply
from tests.support.machines import second_home
from tests.support.waiting import eventually

READ = "that is all of it"


@pytest.fixture
async def run(stage):
    return await stage.run(await stage.node("coder"), "Fix the bug", "coder")


async def verdict_on(run, question):
    return await eventually(lambda: run.node.link.ask(question))


async def test_each_answer_to_a_permission_reaches_the_agent(control_room, client, run):
    commands = ("make", "make lint", "pytest -x", "rm -rf build")
    asked = [(await run.ask(command))[0] for command in commands]
    async with control_room() as me:
        await me.see("4 WAITING FOR YOU (w)", "Approvals(4)")
        await me.press("w")
        await me.see("coder wants to run a command", "far:/srv/app", "│ make ", READ)
        await me.press("a")
        await me.see("│ make lint", READ)
        await me.press("c")
        await me.see("│ pytest -x", READ)
        await me.press("A", "backspace", "backspace", "*", "x", "enter")
        await me.see("✗ That pattern does not cover this request", "pytest *x")
        await me.press("backspace", "enter")
        await me.see("│ rm -rf build", READ)
        await me.press("d", *"Keep it", "enter")
        await me.see("Nothing waits for you.", without=["WAITING", "Approvals("])

        verdicts = [await verdict_on(run, question) for question in asked]
        assert [v.allowed for v in verdicts] == [True, True, True, False]
        assert verdicts[3].reason == "Keep it"
        assert (await run.ask("pytest tests/a.py"))[1].allowed

        await me.press("tab")
        await me.see("one conversation  make lint", "always            pytest *")
        await me.press("j", "d", "down", "enter")
        await me.see("The rule is removed.", without=["pytest *"])
    assert [rule.pattern for rule in await client.hub.rules()] == ["make lint"]


@pytest.mark.parametrize("command", ["rm *", " ls\nrm * "])
async def test_always_means_exactly_this_unless_it_is_edited(control_room, client, run, command):
    await run.ask(command)
    async with control_room(pane="6") as me:
        await me.see(READ)
        await me.press("A", "enter")
        await me.see("Nothing waits for you.")
    [rule] = await client.hub.rules()
    assert (rule.pattern, rule.wildcard, rule.context_id) == (command, False, None)


async def test_a_key_never_lands_on_the_next_request(control_room, client, run):
    first, _ = await run.ask("ls")
    await run.ask("rm -rf /srv")
    async with control_room(pane="6") as me:
        await me.see("│ ls", READ)
        await client.hub.decide(first.id, Decision(allowed=False))
        await me.see("▌■ gone", "1 WAITING")
        await me.press("a")
        await me.see("! This no longer waits")
        await me.press("j")
        await me.see("│ rm -rf /srv", READ, without=["gone"])
    assert len(await client.hub.approvals()) == 1


async def test_nor_does_one_typed_ahead_or_twice(control_room, client, run, monkeypatch):
    await run.ask("ls")
    await run.ask("rm -rf /srv")
    async with control_room() as me:
        await me.see("2 WAITING")
        me.type("waa")
        await me.see("came too soon", "│ ls", READ)
        monkeypatch.setattr(queue, "GLANCE_SECONDS", 60)
        me.type("aa")
        await me.see("│ rm -rf /srv", "1 WAITING")
        await me.press("a")
        await me.see("came too soon")
    assert [asked.title for asked in await client.hub.approvals()] == ["rm -rf /srv"]


async def test_a_form_answers_only_what_it_was_opened_for(control_room, client, run):
    first, _ = await run.ask("ls")
    await run.ask("ls -l")
    async with control_room(pane="6") as me:
        await me.see(READ)
        await me.press("A", " ", "*")
        await client.hub.decide(first.id, Decision(allowed=False))
        await me.see("1 WAITING")
        await me.press("enter")
        await me.see("✗ This has changed or been answered meanwhile")
    assert await client.hub.rules() == []


async def test_nothing_of_a_command_or_a_diff_is_hidden(control_room, run):
    command = "ls [/bold]\x1b[8m\u202e\u200b\r" + " " * 90 + "&&" + "\n" * 30 + "rm -rf ~"
    diff = "@@ -1 +1 @@\n-old\n+new\x1b]52;c;aGk=\x07" + "x" * 70 + "-tail"
    await run.ask(command)
    await run.ask("/srv/app/[@click=app.quit]a\n.py", kind="edit", detail=diff)
    async with control_room(pane="6") as me:
        await me.see(r"│ ls [/bold]\x1b[8m\u202e\u200b\r", "↳ ", "&&", "more lines below")
        assert me.screen == safe(me.screen) and READ not in me.screen
        await me.press(*["space"] * 4)
        await me.see("│ rm -rf ~", READ, without=["more line"])
        await me.press("j", "enter")
        await me.see("[@click=app.quit]a", r"│ +new\x1b]52;c;aGk=\x07", "-tail")
        assert "\x1b" not in me.app.export_screenshot()
        colours = {
            word: segment.style.color
            for strip in me.strips
            for segment in strip
            for word in ("-old", "+new", "-tail")
            if word in segment.text
        }
        assert colours["-old"] != colours["+new"] == colours["-tail"]


async def test_the_bell_rings_once_for_each_new_item(control_room, run, monkeypatch):
    await run.ask("old news")
    async with control_room() as me:
        rings, network = [], me.app.room.network
        monkeypatch.setattr(me.app, "bell", lambda: rings.append(1))
        await me.see("1 WAITING")
        await run.ask("make")
        await me.see("2 WAITING")
        network._announce(Event(id="", kind="reset"))
        await me.settled()
        assert len(rings) == 1
        await run.ask("make lint")
        await me.see("3 WAITING")
        assert len(rings) == 2


@pytest.mark.slow
async def test_chat_says_what_it_waits_for_and_the_key_goes_there(control_room, stage, run):
    await (await stage.run(await stage.node("other"), "Older", "other")).ask("older")
    await run.ask("make")
    async with control_room(pane="5") as me:
        await me.see("? approval", "It waits for your permission: ctrl+l opens it.")
        await me.press("ctrl+l")
        await me.see("│ make")
        await me.press("s", "w")
        await me.see("│ older", without=["HEALTH"])


async def test_held_tasks_are_read_approved_and_rejected(control_room, client, echo, newcomer):
    bob = await newcomer("bob")
    await bob.create_node(alias="scout", runtime="echo")
    async with control_room() as me:
        report = await bob.hub.attach("report\u202e.txt", b"x" * 2_000)
        text = "harmless" + "\n" * 20 + "the small print"
        await bob.daemon.send("scout", NewTask(to="parrot", text=text))
        harmful = await bob.hub.send(NewTask(to="parrot", text="harmful", files=[report]))
        await me.see("2 WAITING FOR YOU (w)")
        await me.press("w")
        await me.see("scout (bob) · this network", "✓ signed, and checked here", "lines below")
        await me.press("space", "space")
        await me.see("the small print", READ)
        await me.press("a")
        await me.see("with 1 file.", "the hub's word", r"report\u202e.txt · 2.0 kB", READ)
        await me.press("d", *"No", "enter")
        await me.see("Nothing waits for you.", without=["WAITING"])
        await me.press("3")
        await me.see("✓ completed", "⊘ rejected")
    assert (await client.hub.task(harmful.id)).detail.endswith(": No")


async def test_a_request_that_was_tampered_with_says_so(
    control_room, client, echo, newcomer, monkeypatch
):
    bob = await newcomer("bob")
    await bob.create_node(alias="scout", runtime="echo")
    await bob.daemon.send("scout", NewTask(to="parrot", text="as signed"))
    honest = type(client.hub).task

    async def tampered(hub, task_id):
        return (await honest(hub, task_id)).model_copy(update={"text": "as changed"})

    monkeypatch.setattr(type(client.hub), "task", tampered)
    async with control_room(pane="6") as me:
        await me.see("✗ mismatch: The text is not the one", "as changed")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "warning", "standing"),
    [
        ({"runtime": "echo"}, "can only answer", "allowed"),
        ({"runtime": "command", "command": ["cat"]}, "full trust", "trusted"),
    ],
)
async def test_always_allowing_a_peer_does_what_it_says(
    control_room, client, newcomer, settings, warning, standing
):
    await client.create_node(alias="mine", **settings)
    bob = await newcomer("bob")
    await bob.hub.send(NewTask(to="mine", text="first"))
    async with control_room(pane="6") as me:
        await me.see(READ)
        await me.press("A")
        await me.see("▌Cancel")
        assert warning in " ".join(me.screen.replace("│", " ").split())
        await me.press("down", "enter")
        await me.see("Nothing waits for you.")
        later = await bob.hub.send(NewTask(to="mine", text="second"))
        assert (await bob.hub.wait(later.id, 30)).state == "completed"

        await me.press("tab")
        await me.see(f"peer  {standing}  bob")
        await me.press("d", "down", "enter")
        await me.see("There are no rules.")
    assert (await bob.hub.send(NewTask(to="mine", text="third"))).state == "held"


async def test_a_stranger_from_another_network_is_denied(control_room, client, echo, newcomer):
    await client.daemon.change_listing("parrot", Listing(published=True))
    bob = await newcomer("bob")
    await bob.use_network(await bob.hub.accounts.create_network(NewNetwork(name="elsewhere")))
    await bob.hub.send(NewTask(to=echo.aid, text="first"))
    async with control_room() as me:
        await me.see("Published yes")
        await me.press("6")
        await me.see("bob · another network", READ)
        await me.press("D", "down", "enter")
        await me.see("Nothing waits for you.")
    assert (await bob.hub.send(NewTask(to=echo.aid, text="second"))).reason == "denied"


async def test_a_manual_node_is_answered_by_hand(control_room, client, newcomer):
    await client.create_node(alias="desk", runtime="manual")
    bob = await newcomer("bob")
    task = await bob.hub.send(NewTask(to="desk", text="What does it cost?"))
    async with control_room(pane="6") as me:
        await me.see("? held task", READ)
        await bob.hub.follow_up(task.id, NewRemark(text="In euros.", message_id="1"))
        await me.see("with 1 follow-up", "│ In euros.", READ)
        await me.press("a")
        await me.see("which you answer by hand", READ)
        await me.press("c", *"How many?", "enter")
        await me.see("Nothing waits for you.")
        async with control_room(home=bob.home) as him:
            await him.see("1 WAITING")
            await him.press("w")
            await him.see("desk needs your answer", "│ How many?", READ)
            await him.press("a", *"Three", "enter")
            await him.see("Nothing waits for you.")
        await me.press("enter", "G")
        await me.see("│ Three", READ)
        await me.press("a", "enter")
        await me.see("✗ The answer is empty")
        await me.press(*"Nine", "enter")
        await me.see("Nothing waits for you.")
    done = await bob.hub.task(task.id)
    assert (done.result, verify_result(done).status) == ("Nine", "verified")


@pytest.mark.parametrize(("key", "state"), [("f", "failed"), ("d", "rejected")])
async def test_a_task_is_ended_by_hand(control_room, client, send, key, state):
    await client.create_node(alias="desk", runtime="manual")
    task = await send("desk", "Please")
    async with control_room(pane="6") as me:
        await me.see(READ)
        await me.press(key, *"Sorry", "enter")
        await me.see("Nothing waits for you.")
    ended = await client.hub.task(task.id)
    assert (ended.state, ended.detail) == (state, "Sorry")


@pytest.mark.slow
async def test_a_question_in_a_later_turn_is_answered_from_chat(control_room, client, send):
    await client.create_node(alias="desk", runtime="manual")
    first = await send("desk", "Hello")
    second = await send("desk", "Book a table", continues=first.id)
    for task, state, text in (
        (first, State.COMPLETED, "Hi"),
        (second, State.INPUT_REQUIRED, "When?"),
    ):
        await client.daemon.reply("desk", HandReply(task_id=task.id, state=state, text=text))
    async with control_room(pane="5") as me:
        await me.see("When?", "It waits for your answer:")
        await me.press(*"At eight", "enter")
        await me.see("○ queued")
    assert (await client.hub.task(second.id)).asked[-1].text == "At eight"


async def test_a_manual_node_elsewhere_says_where_to_answer(control_room, home, send):
    async with Daemon.open(second_home(home)) as far, Client.open(far.home) as there:
        await there.create_node(alias="desk", runtime="manual")
        await send("desk", "Please")
        async with control_room(pane="6") as me:
            await me.see("desk signs its answers, and its key is on", without=["a answer"])
