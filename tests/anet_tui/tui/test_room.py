import gc
import json
import weakref

import pytest

from anet_tui.tui.app import ControlRoom
from hub.protocol.errors import AnetError
from hub.protocol.tasks.models import TaskFilter
from tests.support.machines import Machine
from tests.support.waiting import eventually


async def test_help_and_palette_follow_the_pane_and_say_why_not(control_room, echo, send):
    await send("parrot", "done already", wait=True)
    async with control_room() as me:
        me.type(":tasks")
        await me.press("enter")
        await me.see("✓ completed", "f follow up", without=["c cancel"])
        await me.press("?")
        await me.see("all its branches. This task is", without=["Delete the node"])
        await me.press("space", "space")
        await me.see("Moving about")
        await me.press("escape")
        me.type(":cancel")
        await me.see("(c) This task is completed")
        await me.press("enter")
        await me.see("! This task is completed, so it cannot be canceled.")


@pytest.mark.slow
async def test_nothing_of_a_closed_dialog_is_kept(control_room):
    async with control_room() as me:

        async def open_and_close_help():
            await me.press("?")
            await me.see("space more")
            widgets = me.app.screen.walk_children(with_self=True)
            parts = weakref.WeakSet([*widgets, *(each._styles_cache for each in widgets)])
            await me.press("escape")
            await me.see(without=["space more"])
            return parts

        def all_are_freed():
            gc.collect()
            return not parts

        parts = await open_and_close_help()
        await open_and_close_help()  # The latest may linger.
        await eventually(all_are_freed)


async def test_the_mouse_switches_panes_and_opens_rows(control_room, echo, send):
    for text in ("older", "newer"):
        await send("parrot", text, wait=True)
    async with control_room() as me:
        await me.pilot.click(offset=(23, 1))
        await me.see("older")
        await me.pilot.double_click(offset=(30, 5))
        await me.see("Timeline", "older", without=["newer"])
        await me.pilot.click(offset=(me.screen.splitlines()[-1].index("esc back"), 23))
        await me.see("newer")


async def test_the_theme_is_remembered_beside_unknown_keys(control_room, home):
    file = home.path / "control-room.json"
    file.write_text('{"theme": "no longer there", "other": 1}')
    async with control_room() as me:
        assert me.app.theme == "dark"
        await me.press("T")
    assert json.loads(file.read_text()) == {"theme": "light", "other": 1}
    assert ControlRoom(home).theme == "light"


@pytest.mark.parametrize("broken", ["{", "[1]", "\udcff"])
def test_broken_preferences_name_their_file(home, broken):
    home.create()
    (home.path / "control-room.json").write_text(broken, errors="surrogateescape")
    with pytest.raises(AnetError, match=r"control-room\.json"):
        ControlRoom(home)


async def test_a_lost_hub_marks_what_is_stale_and_costs_no_text(home, person):
    machine = await Machine(home, port=0).start()
    await machine.client.create_node(alias="parrot", runtime="echo")
    async with ControlRoom(home).run_test() as pilot:
        me = person(pilot)
        await me.press("5")
        await me.see("Write to parrot")
        await machine.stop()
        await me.see("Disconnected")
        await me.press(*"still here", "enter")
        await me.see("✗", "still here")
        await me.press("escape", "2")
        await me.see("parrot", " out of date ─╯")
        await machine.start()
        await me.see(without=["Disconnected", "out of date"])
        await me.press("5", "enter")
        await me.see("◆ parrot")
    [task] = (await machine.client.hub.tasks(TaskFilter())).tasks
    await machine.stop()
    assert task.title == "still here"
