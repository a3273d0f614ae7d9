"""Lists the actions by where they work, and loads the user's keys for them from `keys.toml`."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path
from typing import Any

from textual.keys import Keys

from anet_tui.tui.dialogs.compose import TaskForm
from anet_tui.tui.dialogs.search import Search
from anet_tui.tui.input.actions import SHORT_KEY_NAMES, Action, actions_of
from anet_tui.tui.panes.registry import PANES
from anet_tui.tui.panes.servers.drawer import ServersDrawer
from anet_tui.tui.panes.tasks.comparison import Comparison
from anet_tui.tui.widgets.composer import Composer
from anet_tui.tui.widgets.table import Table
from themes.loader import BadFile, read_toml

Keymap = dict[str, tuple[str, ...]]
"""By the actions' ids."""

_AROUND_PANES = ("Everywhere", "Lists and text")
_APART: dict[str, type] = {
    "Text boxes": Composer,
    "Forms for a task": TaskForm,
    "Side by side": Comparison,
    "Search": Search,
    "Servers": ServersDrawer,
}
_LONG_KEY_NAMES = {short: long for long, short in SHORT_KEY_NAMES.items()}
_NAMED_KEYS = {key.value for key in Keys if "<" not in key.value} - {"return"}
_MODIFIED = re.compile(r"(?:(?:alt|ctrl|shift)\+)+(\w+)")


def places(main_screen: type) -> dict[str, type]:
    """Every class that has actions, by the title of its place."""
    found = {"Everywhere": main_screen, "Lists and text": Table}
    for pane in PANES:
        found[pane.title] = pane.load()
        found |= {view.TITLE: view for view in getattr(pane.load(), "VIEWS", ())}
    return found | _APART


def load_keymap(file: Path, main_screen: type) -> tuple[Keymap, list[str]]:
    """Load the user's keys. On any error return none and a message, as half a swap misleads."""
    try:
        return _read(file, places(main_screen)), []
    except BadFile as flaw:
        return {}, [f"{file} {flaw}; the usual keys hold until you correct it."]


def _read(file: Path, found: dict[str, type]) -> Keymap:
    known = {each.id for kind in found.values() for each in actions_of(kind)}
    keymap = {}
    for name, keys in _entries(read_toml(file)):
        if name not in known:
            near = "".join(f" (but {id} is)" for id in get_close_matches(name, known, 1))
            raise BadFile(f"names {name!r:.60}, which is no action{near}")
        keymap[name] = tuple(_key(name, key) for key in (keys if type(keys) is list else [keys]))
    _refuse_clashes(keymap, found)
    return keymap


def _entries(document: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for scope, entries in document.items():
        if isinstance(entries, dict):
            yield from ((f"{scope}.{name}", keys) for name, keys in entries.items())
        else:
            yield scope, entries


def _key(action_id: str, given: object) -> str:
    typed = "space" if given == " " else unicodedata.normalize("NFC", str(given).strip())
    if len(typed) == 1 and typed.isprintable() and typed not in _LONG_KEY_NAMES:
        return typed
    key = _LONG_KEY_NAMES.get(typed.lower(), typed.lower())
    modified = _MODIFIED.fullmatch(key)
    letter = modified and len(modified[1]) == 1 and not key.startswith("shift")
    if key in _NAMED_KEYS or letter or (modified and modified[1] in _NAMED_KEYS):
        return key
    raise BadFile(
        f'gives {action_id} the key {given!r:.40}, which is not like "x", "X", "ctrl+x" or "f2"'
    )


def _refuse_clashes(keymap: Keymap, found: dict[str, type]) -> None:
    def keys(each: Action) -> set[str]:
        return set(keymap.get(each.id, each.keys))

    around = [each for title in _AROUND_PANES for each in actions_of(found[title])]
    for title, kind in found.items():
        beside = [] if title in _APART or title in _AROUND_PANES else around
        for one, other in combinations([*actions_of(kind), *beside], 2):
            # Two that each have their own mode may share a key, and so may those that always did.
            shared = (keys(one) & keys(other)) - (set(one.keys) & set(other.keys))
            if shared and not (one.when and other.when):
                raise BadFile(f"leaves {min(shared)!r} to both {one.id} and {other.id}")
