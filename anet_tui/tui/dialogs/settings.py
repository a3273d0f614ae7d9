"""Settings: the theme, and the options of this machine's hub and nodes."""

from collections.abc import Awaitable, Callable
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from anet_tui.client.options import WHOLE, Options, OptionsChange, ask_daemon
from anet_tui.tui.dialogs.choose import Choice, Picker
from anet_tui.tui.dialogs.form import FieldsForm
from anet_tui.tui.dialogs.node_control import control_node
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import daemon_action
from anet_tui.tui.input.app_protocol import app_of
from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.widgets.fields import Field, Selector
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, muted
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Node, NodeStatus


def settings_picker(room: Room) -> Picker:
    network = room.network
    refusal = network.access.refusal(Need.DAEMON)

    async def choose_theme() -> None:
        await room.app.push_screen(_theme_picker(room))

    async def refuse() -> None:
        tell(room, refusal or "", "warning")

    def of_daemon(label: str, run: Callable[[], Awaitable[None]], note: str) -> Choice:
        return Choice(label, refuse, refusal, "$muted") if refusal else Choice(label, run, note)

    choices = [
        Choice("Theme", choose_theme, room.app.theme),
        of_daemon("Hub", partial(_open_hub_settings, room), "Address, TLS, sign-up and limits"),
        *(
            of_daemon(node.alias, partial(open_node_settings, room, node), f"Node · {node.runtime}")
            for node in network.credits.holders.values()
        ),
    ]
    return Picker("Settings", choices)


def _theme_picker(room: Room) -> Picker:
    async def use(name: str) -> None:
        room.use_theme(name)

    names = app_of(room).palettes
    return Picker(
        "Theme",
        [Choice(name, partial(use, name), "in use" * (name == room.app.theme)) for name in names],
    )


async def _open_hub_settings(room: Room) -> None:
    async def saved() -> None:
        tell(room, "Saved. It holds once the daemon restarts: `anet down`, then `anet up`.")

    text = "These hold from the daemon's next start. An empty field takes its default."
    state = await ask_daemon(room.network.client.daemon, OptionsChange())
    await room.app.push_screen(OptionsForm(room, "Settings of the hub", text, None, state, saved))


async def open_node_settings(room: Room, node: Node) -> None:
    async def saved() -> None:
        tell(room, f"Saved. It holds once {node.alias} starts again.")
        now = room.network.nodes.get(node.id)
        if now and now.status is not NodeStatus.STOPPED:
            await control_node(room, now, "restart")

    if node.aid not in await room.network.aids_here():
        host = node.host or "its own machine"
        raise AnetError(Reason.WRONG_STATE, f"Its options are on {host}; change them there.")
    text = "Saving restarts the node. An empty field takes its default."
    state = await ask_daemon(room.network.client.daemon, OptionsChange(node=node.id))
    form = OptionsForm(room, f"Settings of {node.alias}", text, node.id, state, saved)
    await room.app.push_screen(form)


class OptionsForm(FieldsForm):
    """A form for a node's or the hub's options. The daemon checks them by its startup rules."""

    def __init__(
        self,
        room: Room,
        title: str,
        text: str,
        node_id: str | None,
        state: Options,
        saved: Callable[[], Awaitable[None]],
    ) -> None:
        self._options = {option.name: option for option in state.options}
        fields = [
            Selector({word: word for word in (option.value, *option.choices)}, id=name)
            if option.choices
            else Field(option.value, id=name)
            for name, option in self._options.items()
        ]
        super().__init__(room, title, text, zip(self._options, fields, strict=True))
        self._node_id = node_id
        self._state = state
        self._saved = saved
        self._about = Static(id="about")
        self._check = Coalesced(self, self._check_typed, pause=0.1)

    def body(self) -> ComposeResult:
        yield Static(content(muted(self._text)), classes="text")
        rows = (Horizontal(*self.row(name), classes="row") for name in self._options)
        yield VerticalScroll(*rows, id="options", can_focus=False)
        yield from (self._about, self.problem)

    def on_descendant_focus(self) -> None:
        self._show_state()

    def on_input_changed(self) -> None:
        self._check.request()

    def on_selector_changed(self) -> None:
        self._check.request()

    def _change(self, save: bool = False) -> OptionsChange:
        edited = {
            name: field.value
            for name, (_, field) in self._fields.items()
            if field.value != self._options[name].value
        }
        return OptionsChange(node=self._node_id, typed=edited, save=save)

    async def _check_typed(self) -> None:
        try:
            self._state = await ask_daemon(self.room.network.client.daemon, self._change())
        except AnetError as error:
            self._state = Options(options=[], problems={WHOLE: error.message})
        self._show_state()

    def _show_state(self) -> None:
        problems, warning = self._state.problems, self._state.warning
        for name, (_, field) in self._fields.items():
            if field.parent:
                field.parent.set_class(name in problems, "-wrong")
        focused = self._options.get(str(self.focused and self.focused.id))
        about = muted(focused.about if focused else "")
        self._about.update(content(about, Span(f"\n! {warning}" if warning else "", "$warning")))
        own = focused and problems.get(focused.name)
        self.problem.show(own or next(iter(problems.values()), None))

    async def request(self) -> None:
        if (change := self._change(save=True)).typed:
            self._state = await ask_daemon(self.room.network.client.daemon, change)
            for problem in self._state.problems.values():
                raise AnetError(Reason.INVALID_INPUT, f"Not saved. {problem}")
            self.close()
            await self._saved()

    @daemon_action("enter", "save", "Save the changes")
    def save(self) -> None:
        self.submit()
