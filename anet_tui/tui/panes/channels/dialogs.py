"""Dialogs to add, configure and remove a channel, and to approve or refuse its users."""

from collections.abc import Callable
from functools import partial

from textual.screen import Screen

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.dialogs.choose import Choice, Confirm, Picker
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.panes.channels.documents import name_of
from anet_tui.tui.widgets.fields import Field, Selector
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span
from channels.catalog import Kind
from channels.control.client import ChannelClient
from channels.models import ChannelStatus, NewChannel, Notice, Person
from hub.protocol.base import build

_NOTICES: dict[Notice, str] = {
    "tasks": "Failed tasks",
    "nodes": "Lost nodes",
    "hosts": "Host alerts",
    "limits": "Usage limits",
}


def kind_picker(
    room: Room, client: ChannelClient, kinds: list[Kind], added: Callable[[ChannelStatus], None]
) -> Screen[None]:
    async def ask(kind: Kind) -> None:
        await room.app.push_screen(_form(room, client, kind, added))

    return Picker("Add a channel", [Choice(k.name, partial(ask, k), k.summary) for k in kinds])


def _form(
    room: Room, client: ChannelClient, kind: Kind, added: Callable[[ChannelStatus], None]
) -> Screen[None]:
    fields: list[tuple[str, Field | Selector]] = []
    optional = ["name"]
    for number, setting in enumerate(kind.settings):
        field = Field(placeholder=setting.hint, id=f"setting-{number}")
        field.password = setting.secret
        fields.append((safe_line(setting.label), field))
        optional += [] if setting.required else [f"setting-{number}"]
    nodes = {node.id: safe_line(node.alias) for node in room.network.nodes.values()}
    fields.append(("Node", Selector(nodes, id="node")))
    fields.append(("Name", Field(placeholder=safe_line(kind.name), id="name")))

    async def add(typed: Typed) -> None:
        given = {s.name: typed[f"setting-{number}"] for number, s in enumerate(kind.settings)}
        new = {"kind": kind.name, "node": typed["node"], "name": typed["name"] or None}
        settings = {name: value for name, value in given.items() if value}
        added(await client.add(build(NewChannel, settings=settings, **new)))

    about = f"{safe_line(kind.summary)}. Nobody is admitted until you say so."
    return Ask(room, f"Add {kind.name}", about, *fields, answer=add, optional=optional)


def notices_form(room: Room, client: ChannelClient, channel: ChannelStatus) -> Screen[None]:
    def selector(kind: Notice) -> Selector:
        values = ("on", "off") if kind in channel.notices else ("off", "on")
        return Selector({value: value for value in values}, id=kind)

    async def choose(typed: Typed) -> None:
        await client.choose_notices(channel.name, [k for k in _NOTICES if typed[k] == "on"])

    fields = [(label, selector(kind)) for kind, label in _NOTICES.items()]
    about = "What the owner is told of, beside all that waits for a decision."
    return Ask(room, f"Notices of {channel.name}", about, *fields, answer=choose)


def admitting(room: Room, client: ChannelClient, channel: ChannelStatus, person: Person) -> Confirm:
    async def admit() -> None:
        await client.admit(channel.name, person.id)
        tell(room, f"{name_of(person)} is admitted.")

    question = f"{_who(person)} could have {safe_line(channel.node)} do all that it may do unasked."
    return Confirm("Admit?", question, Choice("Admit", admit))


def refusing(room: Room, client: ChannelClient, channel: ChannelStatus, person: Person) -> Confirm:
    async def refuse() -> None:
        await client.refuse(channel.name, person.id)
        tell(room, f"{name_of(person)} is refused.")

    question = f"{_who(person)} is ignored from now on, and their open work is canceled."
    if person.standing == "owner":
        question += " The channel is then without an owner."
    return Confirm("Refuse?", question, Choice("Refuse", refuse, tone="bold $error"))


def people_picker(room: Room, client: ChannelClient, channel: ChannelStatus) -> Screen[None]:
    def choice(person: Person) -> Choice:
        heard = person.standing in ("owner", "admitted")

        async def ask() -> None:
            dialog = refusing if heard else admitting
            await room.app.push_screen(dialog(room, client, channel, person))

        verb = "Refuse" if heard else "Admit"
        return Choice(f"{verb} {name_of(person)}", ask, f"{person.standing} · {person.id}")

    return Picker(f"People of {channel.name}", list(map(choice, channel.people)))


def removing(room: Room, client: ChannelClient, channel: ChannelStatus) -> Confirm:
    name = safe_line(channel.name)

    async def remove() -> None:
        await client.remove(channel.name)
        tell(room, f"The channel {name} is gone.")

    question = [
        Span(name, "bold"),
        Span(" loses its token, people and transcripts. Its tasks stay."),
    ]
    return Confirm("Remove the channel?", question, Choice("Remove", remove, tone="bold $error"))


def _who(person: Person) -> str:
    return f"{name_of(person)} (id {safe_line(person.id)})"
