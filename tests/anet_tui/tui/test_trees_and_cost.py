import pytest

from anet_tui.tui.panes.base.paged_pane import PagedPane
from hub.protocol.accounts.models import NewNetwork
from hub.protocol.nodes.directory import Listing
from hub.protocol.reports import Usage
from hub.protocol.tasks.models import Diff, NewTask, Step
from hub.protocol.tasks.work import Spending


def spend(run, **usage):
    return run.node.link.spend(Spending(attempt=run.attempt, usage=Usage(**usage)))


@pytest.fixture
async def team(stage):
    """A lead's run, and a function with which a run hands a part to a new node."""

    async def hand_on(run, alias, text):
        node = await stage.node(alias)
        await run.client.send(NewTask(to=alias, text=text))
        return await stage.run(node)

    return await stage.run(await stage.node("lead"), "Ship it", "lead"), hand_on


def row(me, text):
    return next(line for line in me.screen.splitlines() if text in line)


async def test_the_tree_grows_live_with_its_cost_and_is_canceled_whole(control_room, team):
    lead, hand_on = team
    async with control_room() as me:  # The cursor in Nodes stays on `lead`.
        await me.press("3")
        await spend(lead, input_tokens=1_500)
        await me.see("1.5k tok today")
        coder = await hand_on(lead, "coder", "Write it")
        tester = await hand_on(coder, "tester", "Test it")
        await hand_on(lead, "writer", "Document it")
        await spend(coder, cost=1.5)
        await spend(tester, cost=0.32)
        await tester.ask("pytest")
        await me.see("├ coder", "│ └ tester", "└ writer", "$1.82 today", "1 WAITING", "? approval")
        assert "$1.82" in row(me, "Ship it") and "$1.82" in row(me, "Write it")
        assert "$0.32" in row(me, "Test it") and "? approval" in row(me, "Test it")
        await me.see("Its branch on tester waits for your permission: w opens it.")

        await lead.finish()
        await me.see("✓ completed")
        await me.press("c")
        await me.see("Its branches go too: 3 open tasks")
        await me.press("down", "enter")
        await me.see("■ canceled", without=["▶ running", "WAITING"])
        await me.press("2")
        await me.see("Today     1.5k tokens in")


@pytest.mark.slow
async def test_a_tree_is_whole_on_any_page_and_under_a_filter(
    control_room, team, echo, send, monkeypatch
):
    monkeypatch.setattr(PagedPane, "PAGE_ROWS", 2)
    lead, hand_on = team
    await hand_on(lead, "coder", "Write it")
    await send("parrot", "between", wait=True)
    await hand_on(lead, "writer", "Document it")
    async with control_room(size=(160, 48), pane="3") as me:
        await me.see("between", "Ship it", "├ coder", "└ writer")
        await me.press("]")
        await me.see("page 2", "├ coder", "└ writer", without=["between"])
        await me.press("/", *"Docum", "enter")
        await me.see("… writer", "Tree", "lead · ▶ running", "› └ writer")


@pytest.mark.slow
async def test_a_part_of_another_networks_task_heads_its_own_tree(
    control_room, client, team, newcomer
):
    lead, _ = team
    bob = await newcomer("bob")
    await bob.use_network(await bob.hub.accounts.create_network(NewNetwork(name="elsewhere")))
    node = await bob.create_node(alias="bobs", runtime="echo")
    await bob.daemon.change_listing("bobs", Listing(published=True))
    await lead.client.send(NewTask(to=node.aid, text="A part"))
    async with control_room(size=(160, 48), home=bob.home) as me:
        await me.press("3")
        await me.see("… bobs", "cannot be seen from this network", without=["Ship it", "✗"])


async def test_the_detail_keeps_three_facts_apart(control_room, client, echo, send, monkeypatch):
    task = await send("parrot", "hi", files=[await client.hub.attach("a.txt", b"abc")], wait=True)
    async with control_room(size=(160, 48), pane="3") as me:
        await me.see("Completed yes", "Effect    not checked", "Receipt   ✓ verified here")
        await me.see("a.txt · 3 bytes", f"anet pull {task.id[:8]}")

    honest = type(client.hub).task

    async def tampered(hub, task_id):
        return (await honest(hub, task_id)).model_copy(update={"result": "forged"})

    monkeypatch.setattr(type(client.hub), "task", tampered)
    async with control_room(pane="3") as me:
        await me.see("Completed yes", "Receipt   ✗ mismatch: The result is not the one")


async def test_the_detail_shows_usage_and_the_diff(control_room, team):
    lead, _ = team
    diff = Diff(branch="anet/lead", summary="1 file changed", patch="-old\n+new\x1b[2J\n")
    await lead.finish(diff=diff, usage=Usage(input_tokens=1_200, output_tokens=30, cost=0.06))
    async with control_room(size=(160, 48), pane="3") as me:
        await me.see("1,200 tokens in, 30 out · $0.06", "Receipt   ? unknown")
        await me.see("1 file changed, on anet/lead", r"│ +new\x1b[2J")


async def test_a_retry_that_makes_a_new_task_is_followed(control_room, client, echo, send):
    await client.control_node("parrot", "stop")
    task = await send("parrot", "again", stays_ended=True)
    await client.hub.cancel(task.id)
    async with control_room(pane="3") as me:
        await me.see("■ canceled")
        await me.press("r")
        await me.see(f"Retry of  {task.id[:8]}", "▌○ queued", "■ canceled")


async def test_steps_fold_by_key_and_by_mouse(control_room, team):
    lead, _ = team
    steps = [Step(id=n, title=f"Read {n}.py", status="done", detail=f"text of {n}") for n in "ab"]
    await lead.finish(steps=steps)
    async with control_room(pane="5") as me:
        await me.see("▸ ✓ done    Read a.py", without=["text of"])
        await me.press("ctrl+up")
        await me.see("▾ ✓ done    Read b.py", "text of b", without=["text of a"])
        await me.press("ctrl+up")
        await me.see("text of a", without=["text of b"])
        await me.press("ctrl+r")
        await me.see("text of a", "text of b")
        await me.pilot.click(offset=(40, me.screen.splitlines().index(row(me, "Read a.py"))))
        await me.see("text of b", without=["text of a"])
