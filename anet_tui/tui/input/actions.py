"""Declares actions. Keys, the footer, help, the palette and the manual derive from them."""

import asyncio
import contextlib
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import methodcaller
from typing import Any, NamedTuple, TypeVar

from textual import events
from textual.screen import Screen
from textual.widget import Widget

from anet_tui.tui.input.access import Need
from anet_tui.tui.input.app_protocol import app_of
from anet_tui.tui.textual_internals import active_app
from hub.protocol.errors import AnetError

Method = TypeVar("Method", bound=Callable[[Any], object])

KEY_IN_SENTENCE = re.compile(r"\{(\w+\.\w+):([^}]+)\}")
SHORT_KEY_NAMES = {
    "left": "←",
    "right": "→",
    "escape": "esc",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "up": "↑",
    "down": "↓",
}


@dataclass(frozen=True)
class Action:
    name: str
    keys: tuple[str, ...]
    """Characters such as `?`, or Textual's names of other keys, such as `ctrl+j`."""
    label: str
    summary: str
    run: Callable[[Any], object]
    when: Callable[[Any], object] | None = None
    """Whether it belongs to the widget's present mode. If not, its keys are free for others."""
    unless: Callable[[Any], str | None] | None = None
    """Why it cannot be done just now."""
    footer: bool = True
    essential: bool = False
    """Whether it stays in a footer that has no room for all."""
    needs: Need = Need.WRITE
    scope: str = ""
    """Its class's `SCOPE`, or else that class's name, as `tasks` for `TasksPane`."""

    @property
    def id(self) -> str:
        """Its name in `keys.toml`."""
        return f"{self.scope}.{self.name}"


def action(
    keys: str,
    label: str,
    summary: str,
    *,
    needs: Need = Need.WRITE,
    when: Callable[[Any], object] | None = None,
    unless: Callable[[Any], str | None] | None = None,
    footer: bool = True,
    essential: bool = False,
) -> Callable[[Method], Method]:
    """Offer a widget's method while the focus is on or inside that widget.

    No other key is handled until the method returns, so it leaves waiting to `jobs.attempt`.
    """

    def describe(method: Method) -> Method:
        run = methodcaller(method.__name__)  # By name, so that a subclass can override it.
        vars(method)["action"] = Action(
            method.__name__,
            tuple(keys.split()),
            label,
            summary,
            run,
            when,
            unless,
            footer,
            essential,
            needs,
        )
        return method

    return describe


view_action = partial(action, needs=Need.NOTHING)
"""An action that only looks or moves about, which every control room allows."""

daemon_action = partial(action, needs=Need.DAEMON)
"""An action that uses the home or the control socket."""


@cache
def actions_of(kind: type) -> tuple[Action, ...]:
    """Return a class's own actions, then inherited ones. `ACTIONS` holds any computed ones."""
    found: dict[str, Action] = {}
    for base in kind.__mro__:
        methods = filter(inspect.isfunction, vars(base).values())
        described = [vars(method)["action"] for method in methods if "action" in vars(method)]
        scope = vars(base).get("SCOPE") or re.sub("(Pane|View|Drawer)$", "", base.__name__).lower()
        for each in (*vars(base).get("ACTIONS", ()), *described):
            found.setdefault(each.name, replace(each, scope=scope))
    return tuple(found.values())


def key_name(key: str) -> str:
    return SHORT_KEY_NAMES.get(key, key)


def first_key(widget: Widget, action_id: str, usual: str) -> list[str]:
    """Return a list of the action's first key, for a hint. It is empty if the user unbound it."""
    return [key_name(key) for key in app_of(widget).keymap.get(action_id, (usual,))[:1]]


def keyed(sentence: str) -> str:
    """Replace each `{action.id:usual key}` with the user's key. Pass only anet's own text."""
    keymap = app_of(active_app.get()).keymap

    def key(found: re.Match[str]) -> str:
        keys = keymap.get(found[1], (found[2],))
        # Where the usual key is one that works in a text box, such a key is preferred.
        alike = [key for key in keys if _types(key) == _types(found[2])] or keys
        return key_name(alike[0]) if alike else "(no key)"

    return KEY_IN_SENTENCE.sub(key, sentence)


class Offered(NamedTuple):
    """An action that is available at the current focus, with its widget and usable keys."""

    action: Action
    owner: Widget
    keys: tuple[str, ...]
    """Those of its keys that neither type text nor belong to an action closer to the focus."""

    @property
    def obstacle(self) -> str | None:
        refusal = app_of(self.owner).access.refusal(self.action.needs)
        return refusal or (self.action.unless(self.owner) if self.action.unless else None)

    async def perform(self) -> None:
        if obstacle := self.obstacle:
            app_of(self.owner).show_refusal(obstacle, "warning")
            return
        try:
            if inspect.isawaitable(result := self.action.run(self.owner)):
                await result
        except AnetError as error:
            app_of(self.owner).show_refusal(error, "error")
        self.owner.refresh_bindings()


def offered(screen: Screen[Any]) -> Iterator[Offered]:
    """Yield the available actions, from the focused widget outwards."""
    typing, keymap = _is_typing(screen), app_of(screen).keymap
    taken: set[str] = set()
    for owner in (screen.focused or screen).ancestors_with_self:
        if not isinstance(owner, Widget):
            continue
        for each in actions_of(type(owner)):
            if each.when is None or each.when(owner):
                free = [key for key in keymap.get(each.id, each.keys) if key not in taken]
                taken.update(free)
                yield Offered(each, owner, tuple(k for k in free if not (typing and _types(k))))


async def dispatch(screen: Screen[Any], event: events.Key) -> bool:
    """Perform the action that a key stands for, if there is one."""
    key = event.character if event.is_printable and event.key != "space" else event.key
    for each in offered(screen):
        if key in each.keys:
            await _finish_typing(screen)
            await each.perform()
            return True
    return not event.is_printable and await _edit_in_order(screen, event.key)


async def perform_enter(screen: Screen[Any]) -> None:
    """Perform the action whose default key is enter, even if rebound. Used for a double click."""
    for each in offered(screen):
        if "enter" in each.action.keys:
            await each.perform()
            return


async def _edit_in_order(screen: Screen[Any], key: str) -> bool:
    """Apply an editing key now. Textual would apply a backspace after letters typed later."""
    bound = screen.active_bindings.get(key) if _is_typing(screen) else None
    if bound is None or bound.node is not screen.focused:
        return False
    await _finish_typing(screen)
    return await screen.app.run_action(bound.binding.action, bound.node)


def _types(key: str) -> bool:
    return len(key) == 1 or key == "space"


def _is_typing(screen: Screen[Any]) -> bool:
    return screen.focused is not None and screen.focused.check_consume_key("a", "a")


async def _finish_typing(screen: Screen[Any]) -> None:
    """Wait until the focused field has processed the characters typed before this key."""
    done = asyncio.Event()
    if screen.focused and _is_typing(screen) and screen.focused.call_later(done.set):
        with contextlib.suppress(TimeoutError):  # A field that is being removed never answers.
            await asyncio.wait_for(done.wait(), 5)
