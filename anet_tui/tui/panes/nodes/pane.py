"""The Nodes pane, with the actions on a node."""

from collections.abc import Awaitable, Callable
from functools import partial
from operator import attrgetter

from anet_tui.formatting.prune import node_deletion
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.bulk import BulkAction, confirm_for_marked, none_can
from anet_tui.tui.dialogs.choose import Choice, Confirm, Picker
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.dialogs.node_control import (
    PAUSE_HARM,
    attach,
    cannot_attach,
    cannot_pause,
    cannot_resume,
    control_node,
    pause,
    resumable,
    resume,
)
from anet_tui.tui.dialogs.node_form import agent_choices
from anet_tui.tui.dialogs.settings import open_node_settings
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action, daemon_action, keyed, view_action
from anet_tui.tui.panes.nodes.node_list import NodeList
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.state.network import NetworkState
from anet_tui.tui.state.rights import cannot_add_node, cannot_control, cannot_manage, cannot_reach
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.notice import copy_text, tell
from hub.protocol.nodes.models import Node, NodeAction

_Obstacle = Callable[[NetworkState, Node], str | None]
_cannot_delete = partial(cannot_manage, verb="delete")


def _without_node(pane: "NodesPane") -> str | None:
    return None if pane.table.selected else keyed("No node is selected; {nodes.add:a} adds one.")


def _for_chosen(unless: _Obstacle) -> Callable[["NodesPane"], str | None]:
    return lambda pane: _without_node(pane) or none_can(pane.chosen, partial(unless, pane.network))


def _cannot(verb: NodeAction) -> Callable[["NodesPane"], str | None]:
    return _for_chosen(partial(cannot_control, verb=verb))


def _cannot_rename(pane: "NodesPane") -> str | None:
    return _without_node(pane) or cannot_manage(pane.network, pane.row, "rename")


def _cannot_change(pane: "NodesPane") -> str | None:
    return _without_node(pane) or cannot_reach(pane.network, pane.row, "change its options")


def _cannot_read_log(pane: "NodesPane") -> str | None:
    return _without_node(pane) or cannot_reach(pane.network, pane.row, "read its log")


def _all_paused(pane: "NodesPane") -> bool:
    return bool(pane.chosen) and all(map(resumable, pane.chosen))


def _without_address(pane: "NodesPane") -> str | None:
    reason = "It has no address; its machine's gateway, in Admin, gives it one."
    return _without_node(pane) or (None if pane.address.url else pane.address.why_not or reason)


class NodesPane(NodeList):
    def marked_nodes(self) -> list[Node]:
        return self.table.marked

    async def _for_marked(
        self, verb: str, unless: _Obstacle, do: Callable[[str], Awaitable[object]], harm: str = ""
    ) -> None:
        bulk = BulkAction[Node](
            verb, "node", attrgetter("alias"), partial(unless, self.network), harm
        )
        await confirm_for_marked(self.table, bulk, lambda node: do(node.id))

    async def _control(self, verb: NodeAction) -> None:
        if not (marked := self.table.marked):
            await control_node(self.room, self.row, verb)
            return
        running = sum(node.running for node in marked) if verb != "start" else 0
        harm = f"This interrupts {counted(running, 'running task')}." if running else ""
        control = partial(self.network.client.control_node, action=verb)
        await self._for_marked(verb.capitalize(), partial(cannot_control, verb=verb), control, harm)

    @view_action("enter", "chat", "Chat with the node", unless=_without_node)
    async def chat(self) -> None:
        await self.room.show("chat", self.row)

    @daemon_action("a", "add", "Add a node", unless=lambda pane: cannot_add_node(pane.network))
    async def add(self) -> None:
        await self.app.push_screen(Picker("Add a node", agent_choices(self.room)))

    @action(
        "p",
        "pause",
        "Stop the node's runs for now, and hold its queue",
        when=lambda pane: not _all_paused(pane),
        unless=_for_chosen(cannot_pause),
    )
    async def pause(self) -> None:
        if self.table.marked:
            await self._for_marked("Pause", cannot_pause, self.network.hub.pause, PAUSE_HARM)
        else:
            attempt(self, partial(pause, self.room, self.row))

    @action(
        "p",
        "resume",
        "Let a paused node go on; after a limit, try now",
        when=_all_paused,
        unless=_for_chosen(cannot_resume),
    )
    async def resume(self) -> None:
        if self.table.marked:
            await self._for_marked("Resume", cannot_resume, self.network.hub.resume)
        else:
            attempt(self, partial(resume, self.room, self.row))

    @view_action("l", "log", "Read the end of its log; again to refresh", unless=_cannot_read_log)
    def read_log(self) -> None:
        self.zoom()
        self.reader.begin(follow=True)
        self._reload_log.request()

    @action("u", "start", "Start the node", unless=_cannot("start"))
    async def start(self) -> None:
        await self._control("start")

    @action("x", "stop", "Stop the node; its queue waits", unless=_cannot("stop"))
    async def stop(self) -> None:
        await self._control("stop")

    @action("d", "delete", "Delete the node", unless=_for_chosen(_cannot_delete))
    async def delete(self) -> None:
        if self.table.marked:
            harm = (
                "This cancels their open tasks. For those that are here, it destroys for good "
                "their keys, conversations and any results that no hub has taken."
            )
            await self._for_marked("Delete", _cannot_delete, self.network.client.delete_node, harm)
            return
        node = self.row

        async def delete() -> None:
            if kept := await self.network.client.delete_node(node.id):
                await self.app.push_screen(Confirm(f"Deleted {node.alias}", kept, no="Close"))
            else:
                tell(self, f"Deleted {node.alias}.")

        open_tasks = node.running + node.queued + node.held
        loss = f"its {counted(open_tasks, 'open task')}" if open_tasks else ""
        if node.aid:
            is_here = node.aid in await self.network.aids_here()
            here = await self.network.client.daemon.local_data(node.aid) if is_here else None
            question = node_deletion(here, loss)
        else:
            loss = loss and f", and cancels {loss}"
            question = f"This revokes the worker's token{loss}. Its past tasks stay in the hub."
        choice = Choice(f"Delete {node.alias}", delete)
        await self.app.push_screen(Confirm(f"Delete {node.alias}?", question, choice))

    @action("r", "restart", "Restart the node, reading its config again", unless=_cannot("restart"))
    async def restart(self) -> None:
        await self._control("restart")

    @action("R", "rename", "Rename the node", unless=_cannot_rename)
    async def rename(self) -> None:
        node = self.row

        async def answer(typed: Typed) -> None:
            await self.network.hub.rename_node(node.id, typed["alias"])

        text = "Its history and queue stay. The old name leads to it until another node takes it."
        field = ("New name", Field(node.alias, id="alias"))
        await Ask(self.room, f"Rename {node.alias}", text, field, answer=answer).open()

    @view_action("t", "tasks", "List the node's tasks", unless=_without_node)
    async def list_tasks(self) -> None:
        await self.room.show("tasks", self.row)

    @daemon_action("e", "settings", "Change the node's options", unless=_cannot_change)
    def change_settings(self) -> None:
        attempt(self, partial(open_node_settings, self.room, self.row))

    @action(
        "A",
        "attach",
        "Open the agent in this terminal, on its latest conversation",
        needs=Need.DAEMON | Need.MACHINE,
        unless=lambda pane: cannot_attach(pane.network, pane.table.selected),
    )
    def attach(self) -> None:
        attach(self.room, self.row)

    @view_action("Y", "copy address", "Copy its agent:// address", unless=_without_address)
    def copy_address(self) -> None:
        copy_text(self, self.address.url or "")
