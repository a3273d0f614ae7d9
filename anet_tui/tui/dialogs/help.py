"""The help dialog and the command palette. Both list the actions available at the focus."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from textual.app import ComposeResult
from textual.screen import Screen

from anet_tui.tui.dialogs.choose import Choice, Picker
from anet_tui.tui.dialogs.dialog import Dialog
from anet_tui.tui.input.actions import Offered, key_name, offered, view_action
from anet_tui.tui.input.app_protocol import app_of
from anet_tui.tui.widgets.blocks import GAP, Block, Heading, Styled
from anet_tui.tui.widgets.navigable import Navigable
from anet_tui.tui.widgets.reader import Reader
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted


def _moves_about(each: Offered) -> bool:
    return isinstance(each.owner, Navigable)


def _keys(keys: Iterable[str]) -> str:
    return ", ".join(map(key_name, keys))


class Help(Dialog):
    def __init__(self, screen: Screen[Any], title: str) -> None:
        super().__init__("Keys")
        titles = (title, "Everywhere", "Moving about")

        def section(each: Offered) -> int:
            return 2 if _moves_about(each) else int(isinstance(each.owner, Room))

        blocks: list[Block] = []
        usable = sorted((each for each in offered(screen) if each.keys), key=section)
        for number, actions in groupby(usable, section):
            blocks += [GAP, Heading(titles[number]), *map(_line, actions)]
        self._reader = Reader(lambda: blocks[1:])

    def body(self) -> ComposeResult:
        yield self._reader

    def on_mount(self) -> None:
        self.set_focus(self._reader)

    @view_action("space", "more", "Scroll on")
    def more(self) -> None:
        self._reader.page_down()

    @view_action("? q", "close", "Close the help", footer=False)
    def close_help(self) -> None:
        self.close()


def _line(each: Offered) -> Block:
    keys = f"{_keys(each.keys):<13} "
    if obstacle := each.obstacle:
        return Styled((muted(f"{each.action.summary}. {obstacle}"),), muted(keys))
    return Styled((Span(each.action.summary),), Span(keys, "bold $accent"))


def _key_hint(each: Offered) -> str:
    keys = app_of(each.owner).keymap.get(each.action.id, each.action.keys)
    return f"({key_name(keys[0])}) " if keys else ""


def palette(room: Room) -> Picker:
    actions: Sequence[Offered] = [
        each for each in offered(room) if not _moves_about(each) and each.action.name != "go_to"
    ]
    choices = [
        Choice(
            each.action.label,
            each.perform,
            _key_hint(each) + (each.obstacle or each.action.summary),
            "$muted" if each.obstacle else "bold",
        )
        for each in sorted(actions, key=lambda each: each.owner is not room)
    ]
    choices += [
        Choice(node.alias, partial(room.show, "nodes", node), "Go to this node")
        for node in (room.network.nodes.values() if room.attached else ())
    ]
    return Picker("Go to", choices)
