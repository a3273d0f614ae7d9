import re
from pathlib import Path

import pytest

from anet_tui.tui.input.actions import KEY_IN_SENTENCE, actions_of, key_name
from anet_tui.tui.shell.keymap import load_keymap, places
from anet_tui.tui.shell.main_screen import MainScreen

MANUAL = Path(__file__).parents[3] / "docs" / "keys.md"
HEADING = "| Where | Keys | Action | Name |\n"


def keys_table():
    described = {}
    for place, kind in places(MainScreen).items():
        for each in actions_of(kind):
            described.setdefault(each, []).append(place)
    rows = ["|---|---|---|---|"]
    for each, where in sorted(described.items(), key=lambda item: len(item[1]) > 1):
        keys = " ".join(f"`{key_name(key)}`" for key in each.keys)
        place = "Every list" if each.scope == "list" else ", ".join(where)
        rows.append(f"| {place} | {keys} | {each.summary} | `{each.id}` |")
    return "\n".join(rows) + "\n"


def test_the_manual_lists_every_key(request):
    before, _, table = MANUAL.read_text().partition(HEADING)
    if request.config.option.update_snapshots:
        MANUAL.write_text(before + HEADING + keys_table())
    else:
        assert table == keys_table(), "run this file with --snapshot-update"


def test_sentences_name_real_actions_and_their_usual_keys():
    usual = {
        (a.id, key)
        for kind in places(MainScreen).values()
        for a in actions_of(kind)
        for key in a.keys
    }
    sources = [file.read_text() for file in (MANUAL.parents[1] / "anet_tui/tui").rglob("*.py")]
    plain = [text for source in sources for text in re.findall(r'(?<!f)"[^"\n]*"', source)]
    scopes = {action_id.partition(".")[0] for action_id, _ in usual}
    named = {pair for text in plain for pair in KEY_IN_SENTENCE.findall(text)}
    assert len(named) > 20
    assert {pair for pair in named - usual if pair[0].partition(".")[0] in scopes} == set()


async def test_a_remapped_key_works_and_shows_everywhere(control_room, home, echo):
    (home.path / "keys.toml").write_text(
        'sending.new_task = "+"\n'
        '[nodes]\nstop = "X"\n[room]\nshow_tasks = ["F2"]\nshow_help = "H"\nquit = []\n'
    )
    async with control_room() as me:
        await me.see("X stop", "f2 Tasks", "H help", without=["q quit"])
        await me.press("x", "q", "H")
        await me.see("X             Stop the node")
        await me.press("escape", ":", *"stop")
        await me.see("(X) Stop the node")
        await me.press("escape")
        await me.see("● idle")
        await me.press("X")
        await me.see("■ stopped")
        await me.press("f2")
        await me.see("No tasks yet. Press + to send one.")


async def test_a_bad_keymap_is_named_and_the_usual_keys_hold(control_room, home, echo):
    (home.path / "keys.toml").write_text('[nodes]\nstop = "X"\ndelet = "D"\n')
    async with control_room(size=(200, 30)) as me:
        await me.see("keys.toml names", "nodes.delete", "x stop")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[tasks]\ncancel = "r"', "'r' to both tasks.cancel and tasks.retry"),
        ('[tasks]\ncancel = "q"', "both tasks.cancel and room.quit"),
        ('[move]\ndown = "n"', "move.down"),
        ('[tasks]\ncancel = "control x"', "the key 'control x'"),
        ("[tasks]\ncancel = true", "the key True"),
        ('cancel = "x"', "no action"),
        ("[tasks", "not valid TOML"),
    ],
)
def test_a_keymap_is_refused_whole(tmp_path, text, complaint):
    (file := tmp_path / "keys.toml").write_text(text)
    keymap, [problem] = load_keymap(file, MainScreen)
    assert (keymap, complaint in problem) == ({}, True), problem


def test_keys_may_be_swapped_and_written_as_the_manual_writes_them(tmp_path):
    text = '\ufefftasks.cancel = "r"\r\ntasks.retry = ["c", "Ctrl+R"]\r\nmove.top = ["↑"]\r\n'
    (file := tmp_path / "keys.toml").write_text(text + 'move.up = "k"')
    keymap, problems = load_keymap(file, MainScreen)
    assert problems == []
    assert keymap["tasks.retry"] == ("c", "ctrl+r")
    assert keymap["move.top"] == ("up",)


async def test_nine_tabs_and_a_count_fit_80_columns(control_room):
    async with control_room() as me:
        me.app.room._tabs.count_waiting(120)
        await me.see("1 Overview", "6 Approvals(120)", "8 Chan", "9 Admin")


async def test_sentences_follow_the_users_keys(control_room, home):
    (home.path / "keys.toml").write_text('room.show_nodes = "f2"\nservers.to_agents = "f3"\n')
    async with control_room(pane=None, landmark="Add your first agent") as me:
        await me.press("7")
        await me.see("f2 goes to Nodes")
        await me.press("s", "?")
        await me.see("f3 goes to")


async def test_the_rules_view_names_the_users_key_for_a_new_rule(control_room, home):
    (home.path / "keys.toml").write_text('queue.permission_allow_always = "Z"')
    async with control_room() as me:
        await me.press("6", "tab")
        await me.see("In Waiting, Z makes one.")
