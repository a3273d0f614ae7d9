"""One network as the control room knows it, kept current by the hub's events."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterable

from textual.widget import Widget
from textual.worker import Worker

from anet_tui.client.client import Client
from anet_tui.tui.input.app_protocol import app_of
from anet_tui.tui.state.approvals import ApprovalQueue
from anet_tui.tui.state.gateway import GatewayWatch
from anet_tui.tui.state.health import HealthWatch
from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.payments import Credits
from anet_tui.tui.state.usage import UsageState
from hub.client.hub_client import HubClient
from hub.client.outages import Disconnected
from hub.protocol.accounts.models import Whoami
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node, NodeStatus, Pause
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskSummary
from node.runtimes.catalog import RUNTIMES, RuntimeInfo

_RETRY_SECONDS = 1


class NetworkState:
    def __init__(self, owner: Widget, client: Client) -> None:
        self.client = client
        self.access = app_of(owner).access
        self.me: Whoami | None = None
        self.nodes: dict[str, Node] = {}
        """By id, in the order of their aliases."""
        self.loaded = False
        self.problem: AnetError | None = None
        self.on_event: list[Callable[[Event], None]] = []
        self.on_change: list[Callable[[], None]] = []
        """For a change of nodes, role, connection, spending, credit, gateway or what waits."""
        self.waiting = ApprovalQueue(owner, self, self._changed)
        self.spending = UsageState(owner, client, self._changed)
        self.credits = Credits(owner, self, self._changed)
        self.gateway = GatewayWatch(owner, self, self._changed)
        self.health = HealthWatch(self, self._changed)
        self._owner = owner
        self._reload = Coalesced(owner, self._load, pause=0.15, paced=True)
        self._additions = 0
        self.last_event_id: str | None = None
        """None while the stream is down."""
        self._me_is_stale = True
        self._left = asyncio.Event()

    @property
    def hub(self) -> HubClient:
        return self.client.hub

    @property
    def following(self) -> bool:
        return self.last_event_id is not None

    @property
    def unloaded(self) -> str:
        """The placeholder text for anything that has not been loaded."""
        return "Nothing can be shown; the banner says why." if self.problem else "Loading…"

    def is_mine(self, user_id: str) -> bool:
        return self.me is not None and self.me.user_id == user_id

    async def follow(self) -> None:
        """Follow events until the network or account changes, which needs a new `NetworkState`."""
        listening = self._owner.run_worker(self._listen())
        watching: Worker[None] = self._owner.run_worker(self.health.follow)
        try:
            await self._left.wait()
        finally:
            listening.cancel()
            watching.cancel()
            self.gateway.close()
            self.last_event_id = None
            self.on_event.clear()
            self.on_change.clear()

    async def switch_to(self, network_id: str) -> None:
        if self.access.daemon and os.environ.get("ANET_NETWORK_ID"):
            raise AnetError(
                Reason.WRONG_STATE,
                "ANET_NETWORK_ID keeps this control room in one network; unset it to switch.",
            )
        await self.client.use_network(network_id)
        self._left.set()

    def add(self, node: Node) -> None:
        """Show a node that the user has just made, without waiting for its event."""
        self._additions += 1
        self._set_nodes([*self.nodes.values(), node])
        self._reload.request()

    async def _listen(self) -> None:
        async with contextlib.aclosing(self.client.follow()) as events:
            async for event in events:
                await app_of(self._owner).input_priority.key_drawn.wait()
                self.last_event_id = None if isinstance(event, Disconnected) else event.id
                if isinstance(event, Disconnected):
                    self.problem = event.error
                    self._changed()
                else:
                    self._take(event)
                    self._announce(event)

    def _take(self, event: Event) -> None:
        if is_fresh_start(event) or event.kind == "accounts":
            self._me_is_stale = True  # A change of role hangs up the stream.
            self._reload.request()
        elif event.node or event.transition:  # A task's move changes its node's counts.
            self._reload.request()

    async def _load(self) -> None:
        additions, ask_who = self._additions, self._me_is_stale
        self._me_is_stale = False
        try:
            me = await self.hub.whoami() if ask_who or not self.me else self.me
            nodes = await self.hub.nodes()
            await app_of(self._owner).input_priority.after_keys()
        except AnetError as error:
            self.problem, self._me_is_stale = error, True
            self._changed()
            await asyncio.sleep(_RETRY_SECONDS)
            if self.following:  # Otherwise the stream's return asks again.
                self._reload.request()
            return
        if self.me and (self.me.user_id, self.me.network_id) != (me.user_id, me.network_id):
            self._left.set()  # By `anet login` or `anet network use`, in another terminal.
            return
        self.me = me
        if additions == self._additions:  # Otherwise this list may lack the new node.
            self.loaded, self.problem = True, None
            self._set_nodes(nodes)

    def _set_nodes(self, nodes: Iterable[Node]) -> None:
        before, latest = self.nodes, {node.id: node for node in nodes}.values()
        ordered = sorted(latest, key=lambda node: node.alias.casefold())
        self.nodes = {node.id: node for node in ordered if not node.deleted}
        self.waiting.nodes_changed()
        self.credits.nodes_changed()
        self._changed()
        if any(before.get(node.id, node).alias != node.alias for node in ordered):
            self._announce(Event(id="", kind="reset"))  # What was loaded bears the old name.

    def _announce(self, event: Event) -> None:
        if is_fresh_start(event):
            self.waiting.reload()
            self.spending.reload()
            self.credits.reload()
            self.gateway.reconnect()
        elif event.kind == "credits":
            self.credits.reload()
        elif event.task:
            self.waiting.notice(event.task)
            self.spending.notice(event.task)
            self.credits.notice(event.task)
        for listener in self.on_event if self._has_screen else ():
            listener(event)

    def _changed(self) -> None:
        for listener in self.on_change if self._has_screen else ():
            listener()

    @property
    def _has_screen(self) -> bool:
        """Whether the app still runs. On quitting, replies can arrive after the panes are gone."""
        return self._owner.app.is_running

    def unreachable(self, task: TaskSummary) -> bool:
        node = self.nodes.get(task.node_id)
        return node is not None and task.held_up_by(node) is NodeStatus.OFFLINE

    def pause_of(self, task: TaskSummary) -> Pause | None:
        """Return the pause that keeps the task queued. A provider's does not stop a skill call."""
        node = self.nodes.get(task.node_id)
        pause = node.pause if node and task.state is State.QUEUED else None
        return None if pause and pause.by_provider and task.skill else pause

    async def aids_here(self) -> set[str | None]:
        """Return the AIDs of the nodes whose keys are on this machine."""
        if not self.access.daemon:
            return set()
        return {node["aid"] for node in (await self.client.daemon.status())["nodes"]}

    def runtime_of(self, node_id: str) -> RuntimeInfo | None:
        node = self.nodes.get(node_id)
        return RUNTIMES.get(node.runtime or "") if node and node.aid else None

    def writes_markdown(self, node_id: str) -> bool:
        runtime = self.runtime_of(node_id)
        return runtime is not None and runtime.markdown

    def by_hand(self, node: Node) -> bool:
        """Whether it is the user who answers for this node."""
        runtime = self.runtime_of(node.id) if self.is_mine(node.owner_id) else None
        return runtime is not None and runtime.by_hand


def is_fresh_start(event: Event) -> bool:
    """Whether the stream has just opened, so that what failed to load may load now."""
    return event.kind in ("reset", "ready")
