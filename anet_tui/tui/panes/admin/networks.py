"""The user's networks on this hub."""

from functools import partial

from anet_tui.client.prune import prune_all
from anet_tui.formatting.schedules import interval_in
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.input.actions import action, keyed
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.accounts.models import Network, NewNetwork
from hub.protocol.base import build


def _cannot_switch(view: "NetworksView") -> str | None:
    return view.without_row() or ("You are in this network." if view.is_current(view.row) else None)


def _cannot_prune(view: "NetworksView") -> str | None:
    me = view.network.me
    return None if me and me.hub_admin else "Only the hub's admin may prune; ask them."


class NetworksView(FetchedView[Network]):
    TITLE = "Networks"
    EMPTY = (
        "You are in no network. Press {networks.create:n} to create one, "
        "or {networks.join:c} to join one by its code."
    )
    ABOUT = "A switch holds for this home's commands too. Nodes go on in the network they are in."

    def __init__(self, room: Room) -> None:
        columns: list[Column[Network]] = [
            Column("NETWORK", lambda network: Span(network.network_name, "bold"), 30, fitted=True),
            Column("YOUR ROLE", lambda network: Span(network.member_role), 9),
            Column("ABOUT", lambda network: muted(network.description or "")),
            Column("", lambda network: Span("● current" * self.is_current(network), "$success"), 9),
        ]
        super().__init__(room, Table(columns, lambda network: network.network_id))

    def closed_because(self) -> None:
        """Always return None, so that a user removed from the current network can switch."""

    def is_current(self, network: Network) -> bool:
        return self.network.me is not None and self.network.me.network_id == network.network_id

    async def fetch(self) -> list[Network]:
        return await self.accounts.networks()

    def facts(self, row: Network) -> Facts:
        readers = "every member" if row.open_content else "its sender, the node's owner and admins"
        return {
            "Network": row.network_name,
            "Id": row.network_id,
            "About": row.description,
            "Content": f"A task is read by {readers}",
        }

    @action("enter", "switch", "Switch to the network", unless=_cannot_switch)
    def switch(self) -> None:
        attempt(self.room, partial(self.network.switch_to, self.row.network_id))

    @action("n", "new network", "Create a network")
    async def create(self) -> None:
        async def answer(typed: Typed) -> None:
            new = build(NewNetwork, name=typed["name"], description=typed["about"] or None)
            await self.accounts.create_network(new)
            how = keyed("select it and press {networks.switch:enter} to switch.")
            self.done(f"Created {new.name}; {how}")

        text = "A network has its own nodes, tasks and members. You will own it."
        fields = ("Name", Field(id="name")), ("About", Field("", "optional", "about"))
        await Ask(self.room, "New network", text, *fields, answer=answer, optional=["about"]).open()

    @action("c", "join by code", "Join a network on this hub with an invite's code")
    async def join(self) -> None:
        async def answer(typed: Typed) -> None:
            await self.network.switch_to(await self.accounts.join_network(typed["code"]))

        text = "For another network on this hub. For another hub, run the invite's line in a shell."
        field = ("Code", Field("", "inv_…", "code"))
        await Ask(self.room, "Join a network", text, field, answer=answer).open()

    @action("X", "prune", "Remove old tasks from every network", unless=_cannot_prune, footer=False)
    async def prune(self) -> None:
        client = self.network.client

        async def remove(seconds: int) -> None:
            done = await prune_all(client, seconds, dry_run=False)
            told = "\n".join([*done.summary, *done.stays])
            await self.app.push_screen(Confirm("Pruned", told, no="Close"))

        async def answer(typed: Typed) -> Confirm:
            seconds = interval_in(typed["age"])
            due = await prune_all(client, seconds, dry_run=True)
            return Confirm("Prune?", due.question, Choice("Remove them", partial(remove, seconds)))

        text = "For all networks on this hub. You see how much would go before anything does."
        field = ("Older than", Field("90d", "", "age"))
        await Ask(self.room, "Prune", text, field, answer=answer).open()
