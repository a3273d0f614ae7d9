"""The conditions (holds) that stop an otherwise ready node from starting tasks."""

import hashlib
import json
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from hub.protocol.nodes.models import Pause
from hub.protocol.tasks.work import Assignment
from node.config.folder import NodeFolder
from node.config.models import NodeConfig
from node.control.models import drain_file
from node.home import Home
from node.pause.auto_pause import AutoPause
from node.pause.leases import LeaseWatch
from node.runtimes.catalog import runtime_info
from node.runtimes.support.environment import agent_environment


def login_of(config: NodeConfig) -> str:
    """Return a hash that is equal for nodes that use the same provider account."""
    info, env = runtime_info(config.runtime), agent_environment(config)
    named = {*info.login_variables, "HOME", *(name for name in env if name.endswith("_KEY"))}
    login = {name: env[name] for name in sorted(named) if env.get(name)}
    if any(name.endswith(("_KEY", "_TOKEN")) for name in login.keys() & info.login_variables):
        # With a key of its own, it does not matter where it keeps its files.
        login = {k: v for k, v in login.items() if not k.endswith(("HOME", "_DIR"))}
    program = "claude" if info.takes_provider else config.runtime
    vendor = (config.model or "").partition("/")[0] if config.runtime == "opencode" else None
    agent = config.command if info.needs_command else None
    parts = [program, agent, vendor, config.provider, config.url, login]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class MachineHolds:
    """The holds shared by a machine's nodes: draining, usage limits and expired logins."""

    def __init__(self, home: Home) -> None:
        self.nodes: set[Holds] = set()
        self.drain = LeaseWatch(lambda: drain_file(home), self._drain_changed)
        self.drained = False
        """Set once the drain has been told that nothing runs. Nothing starts after that."""
        self.draining = Pause(id=secrets.token_hex(8), cause="draining")
        self._auto_pauses: dict[str, AutoPause] = {}

    def auto_pause(self, key: str) -> AutoPause:
        if key not in self._auto_pauses:
            self._auto_pauses[key] = AutoPause(partial(self._auto_pause_changed, key))
        return self._auto_pauses[key]

    def close(self) -> None:
        for auto_pause in self._auto_pauses.values():
            auto_pause.close()
        self.drain.close()

    def _drain_changed(self) -> None:
        self.drained = False
        for holds in self.nodes:
            holds.review()

    def _auto_pause_changed(self, key: str) -> None:
        for holds in self.nodes:
            if self._auto_pauses[key] in holds.auto_pauses:
                holds.changed()


class Holds:
    def __init__(
        self, machine: MachineHolds, folder: NodeFolder, on_change: Callable[[], None]
    ) -> None:
        self.machine = machine
        self.changed = on_change
        self.paused = False
        """By its owner, as the hub last said."""
        self.login = self.limit = machine.auto_pause("")
        self.fault = AutoPause(on_change)
        """Its own, such as a program that cannot be started or an endpoint that is down."""
        self.terminal = LeaseWatch(lambda: folder.attached_file, self.review)
        self._attached = Pause(id=secrets.token_hex(8), cause="attached")
        self._told: Pause | None = None

    def use(self, config: NodeConfig) -> None:
        """Share auto-pauses with nodes on the same login. Usage limits are per model."""
        login = login_of(config)
        self.login = self.machine.auto_pause(login)
        self.limit = self.machine.auto_pause(f"{login} {config.model}")
        self.review()

    @property
    def auto_pauses(self) -> tuple[AutoPause, ...]:
        """The auto-pauses that apply to this node. They block agent tasks, not skill calls."""
        return self.login, self.limit, self.fault

    @property
    def own(self) -> Pause | None:
        """The local pause, if any, which the node must report to the hub."""
        if self.machine.drain.held:
            return self.machine.draining
        if self.terminal.held:
            return self._attached
        return _pause("login", self.login) or _pause("limit", self.limit)

    @property
    def everything(self) -> bool:
        return self.paused or self.terminal.held or self.machine.drained

    def lets_start(self, work: Assignment) -> bool:
        """Return whether a task may start. In a drain only subtasks do, as parents need them."""
        task_id = work.attempt.task_id
        may_try = work.skill or all(pause.lets_try(task_id) for pause in self.auto_pauses)
        if self.everything or not may_try:
            return False
        return work.is_part or not self.machine.drain.held

    def try_again(self) -> None:
        for auto_pause in self.auto_pauses:
            auto_pause.try_again()

    def open(self) -> None:
        self.machine.nodes.add(self)
        self.terminal.look()  # Someone may have stayed attached while the daemon restarted.

    def close(self) -> None:
        self.machine.nodes.discard(self)
        self.terminal.close()
        self.fault.close()

    def review(self) -> None:
        told, self._told = self._told, self.own
        if told != self._told or self.machine.drain.held:
            self.changed()


def _pause(cause: Literal["limit", "login"], auto: AutoPause) -> Pause | None:
    if not (auto.cause and auto.wait.pending):
        return None
    return Pause(
        id=auto.id,
        cause=cause,
        detail=auto.cause.message[:4_000],
        resets_at=datetime.fromtimestamp(auto.resets_at, UTC) if auto.resets_at else None,
        retry_at=datetime.fromtimestamp(auto.wait.until, UTC),
    )
