"""The view of this machine's gateway, with its tokens and paired device."""

import shlex
from collections.abc import Iterator
from functools import partial

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.choose import Choice
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.dialogs.secret import Secret
from anet_tui.tui.input.actions import daemon_action, keyed
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.state import clock
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.widgets.blocks import Block, Heading, fact, note
from anet_tui.tui.widgets.fields import Field, Selector
from anet_tui.tui.widgets.labels import local_time
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, dotted, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.base import build
from hub.protocol.events import Event
from node.gateway.control_client import GatewayControl
from node.gateway.settings import AuthorizedClient, Device, GatewayStatus, NewClient

Holder = Device | AuthorizedClient

_FILES = {"no": "not readable", "yes": "readable in its nodes' folders"}


def _reach(holder: Holder) -> str:
    if isinstance(holder, Device):
        return "everything, as you"
    return (", ".join(holder.agents) or "every node") + (", with files" if holder.sys else "")


def _expiry(holder: Holder) -> Span:
    if isinstance(holder, Device):
        return muted("never")
    live = holder.expires_at > clock.now()
    return muted(local_time(holder.expires_at)) if live else Span("! expired", "$warning")


_COLUMNS: list[Column[Holder]] = [
    Column("NAME", lambda holder: Span(holder.name, "bold"), 20, fitted=True),
    Column("KIND", lambda holder: Span("device" if isinstance(holder, Device) else "token"), 6),
    Column("REACHES", lambda holder: Span(_reach(holder))),
    Column("EXPIRES", _expiry, 19, fitted=True),
]


def _is_on(view: "GatewayView") -> bool:
    return view.status is not None and view.status.on


def _cannot_pair(view: "GatewayView") -> str | None:
    off = keyed("The gateway is off; {gateway.start:u} starts it.")
    return view.closed_because() or (None if _is_on(view) else off)


class GatewayView(FetchedView[Holder]):
    TITLE = "Gateway"
    MARKS = True
    EMPTY = (
        "Nobody is let in. {gateway.authorize:n} makes a token; {gateway.pair:p} pairs a device."
    )
    ABOUT = "The gateway gives each node of this machine an agent:// address."

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda holder: holder.id))
        self._listed: object = None

    @property
    def status(self) -> GatewayStatus | None:
        return self.network.gateway.status

    @property
    def _control(self) -> GatewayControl:
        return self.network.client.daemon.gateway

    def enter(self, subject: object = None) -> None:
        self.network.gateway.follow()
        super().enter(subject)

    def closed_because(self) -> str | None:
        if not self.network.access.daemon:
            return "A gateway belongs to a daemon, and this control room has none."
        problem = self.network.gateway.problem
        return None if self.status else problem.message if problem else self.network.unloaded

    async def fetch(self) -> list[Holder]:
        status = self.status
        return [*filter(None, [status.device]), *status.clients] if status else []

    def notice(self, event: Event) -> None:
        """Ignore hub events. The gateway's changes come from the daemon."""

    def network_changed(self) -> None:
        if (latest := (self.status, self.network.gateway.problem)) != self._listed:
            self._listed = latest
            self.reload()

    def facts(self, row: Holder) -> Facts:
        if isinstance(row, Device):
            return {"Device": row.name, "Bound": local_time(row.bound_at)}
        methods = ", ".join(row.methods)
        return {"Token": row.name, "Id": row.id, "Reaches": _reach(row), "Methods": methods}

    def selection_changed(self) -> None:
        self.reader.border_title = content(Span("This machine"))
        self.reader.update()

    def document(self) -> list[Block]:
        if (status := self.status) is None:
            return [note(self.ABOUT)]
        blocks = [*self._state(status), *self._pairing(status)]
        if row := self.table.selected:
            blocks += [Heading(safe_line(row.name)), *self.fact_lines(row)[1:]]
        return blocks

    def _state(self, status: GatewayStatus) -> Iterator[Block]:
        if not status.on:
            yield fact("Gateway", muted(keyed("■ off; {gateway.start:u} starts it")))
            yield note(self.ABOUT)
        else:
            listens = Span(f"{status.host}, port {status.port}")
            used = muted(counted(status.connections, "connection"))
            state = dotted(Span("● on", "$success"), Span(status.access), listens, used)
            yield fact("Gateway", *state)
            yield fact("Address", Span(status.address or ""))
        if status.on and status.relay:
            link = ("connected", "") if status.relay_connected else ("not connected", "$warning")
            yield fact("Relay", *dotted(Span(status.relay), Span(*link)))
        if status.problem:
            yield note(status.problem, "$error")

    def _pairing(self, status: GatewayStatus) -> Iterator[Block]:
        if locked := status.pairing_locked_until:
            warning = Span(f"locked by wrong codes until {local_time(locked)}", "$warning")
            yield fact("Pairing", warning)
        elif status.pairing and self.network.access.readonly:  # The code gives all rights.
            yield fact("Pairing", muted("a code is out; a read-only screen does not show it"))
        elif pairing := status.pairing:
            until = muted(f"  until {local_time(pairing.expires_at)}. On the device, run:")
            yield fact("Pairing", Span(pairing.code, "bold $accent"), until)
            command = f"anet ask {shlex.quote(status.address or '')} --bind {pairing.code}"
            yield fact("", Span(command))

    def text(self) -> str:
        return (self.status and self.status.address) or super().text()

    @daemon_action(
        "u",
        "start",
        "Turn the gateway on, with its last options",
        when=lambda view: not _is_on(view),
        unless=lambda view: view.closed_because(),
    )
    async def start(self) -> None:
        if self.status and self.status.access == "public":
            question = (
                "It is public: anyone who reaches it can send tasks, as inbound policies allow."
            )
            choice = Choice("Start the gateway", self._control.start)
            await self.confirm(question, choice, "It is on.")
        else:
            attempt(self, self._control.start)

    @daemon_action("x", "stop", "Turn the gateway off", when=_is_on)
    async def stop(self) -> None:
        question = "Open prompts are canceled. Tokens and the address stay valid."
        await self.confirm(question, Choice("Stop the gateway", self._control.stop), "It is off.")

    @daemon_action("p", "pair", "Make a pairing code for your device", unless=_cannot_pair)
    def pair(self) -> None:
        attempt(self, self._control.pair)

    @daemon_action("n", "new token", "Let a client in", unless=lambda view: view.closed_because())
    async def authorize(self) -> None:
        async def answer(typed: Typed) -> Secret:
            agents = [name.strip() for name in typed["agents"].split(",") if typed["agents"]]
            scope = {"agents": agents, "sys": typed["files"] == "yes", "days": typed["days"]}
            issued = await self._control.authorize(build(NewClient, name=typed["name"], **scope))
            how = "Its holder stores it with `anet ask URL --login`."
            return Secret(safe_line(f"The token for {issued.name} is ready"), how, issued.token)

        fields: list[tuple[str, Field | Selector]] = [
            ("For whom", Field(id="name")),
            ("Nodes", Field(placeholder="all; or names, with commas", id="agents")),
            ("Days", Field("30", id="days")),
            ("Files", Selector(_FILES, id="files")),
        ]
        text = "Its holder's prompts run without your approval."
        title = "New gateway token"
        await Ask(self.room, title, text, *fields, answer=answer, optional=["agents"]).open()

    @daemon_action(
        "d", "revoke", "Revoke the token, or unbind the device", unless=FetchedView.without_row
    )
    async def revoke(self) -> None:
        revoke, harm = self._control.revoke, "Its connections end, with their running prompts."
        if self.table.marked:
            await self.confirm_for_marked("Revoke", "client", lambda row: revoke(row.id), harm)
            return
        choice = Choice(f"Revoke {self.row.name}", partial(revoke, self.row.id))
        await self.confirm(harm, choice, "It is shut out.")
