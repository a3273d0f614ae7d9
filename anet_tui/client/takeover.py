"""Opening a node's agent in this terminal, on one of the node's conversations."""

import asyncio
import contextlib
import os
import shlex
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from anet_tui.client.client import Client
from anet_tui.client.pause import the_only, turns_under_way
from anet_tui.formatting.values import short_id
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Node
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskFilter, TaskSummary
from node.control.models import TakeoverOrder, TerminalCommand
from node.pause.leases import lease

_TERMINAL_VARIABLES = (
    *("TERM", "TERMINFO", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM", "NO_COLOR"),
    *("TMUX", "TMUX_PANE", "EDITOR", "VISUAL"),
)


class Detached(NamedTuple):
    node: Node
    task: TaskSummary | None
    """Whose conversation it was. None for an adopted one that no task has joined yet."""
    status: int
    """The agent's exit status."""

    @property
    def text(self) -> str:
        alias = self.node.alias
        if self.task is None:
            return f"{alias} is back at its queue; your next task goes on from what was said."
        task = short_id(self.task.id)
        if self.task.under_way:
            return f"{alias} is back at its queue, and task {task} goes on from what was said."
        return (
            f"{alias} is back at its queue; `anet send {alias} --continue {task} TEXT` goes on "
            "from what was said."
        )


async def attach(client: Client, name: str, task_id: str | None = None) -> Detached:
    """Run the node's agent in this terminal until it exits. A refusal changes nothing."""
    node = await client.hub.node(name)
    await _require_here(client, node, task_id)
    task = await _task_to_join(client, node, task_id)
    taken = AnetError(
        Reason.WRONG_STATE, f"Another terminal is attached to {node.alias}; leave that one first."
    )
    with tempfile.TemporaryDirectory(prefix="anet-") as private:
        context_id = task.context_id if task else None
        order = TakeoverOrder(node=node.id, context_id=context_id, private=Path(private))
        launch = await client.daemon.terminal_command(order)
        if not (os.isatty(0) and os.isatty(1)):
            raise AnetError(
                Reason.TTY_REQUIRED, "Attaching needs a terminal; use one, or add -t to ssh."
            )
        with lease(launch.lease, taken):
            await client.daemon.hand_over(order)
            return Detached(node, task, await _run_agent(launch))


async def _require_here(client: Client, node: Node, task_id: str | None) -> None:
    try:
        local = (await client.daemon.status())["nodes"]
        if node.aid and any(here["aid"] == node.aid for here in local):
            return
    except AnetError as error:
        if error.reason is not Reason.DAEMON_NOT_RUNNING:
            raise
    if node.aid is None:
        problem = "is an outside worker, not run by anet; go to where it runs"
    elif node.owner_id != (await client.hub.whoami()).user_id:
        problem = f"is {node.owner}'s; only they can attach to it"
    else:
        there = ["anet", "attach", node.alias, *(["--task", task_id] if task_id else [])]
        host = (node.host or "HOST").lstrip("-")  # It must not pass for one of ssh's options.
        command = shlex.join(["ssh", "-t", host, shlex.join(there)])
        problem = f"runs on another machine; attach there with `{command}`"
    raise AnetError(Reason.WRONG_STATE, f"{node.alias} {problem}.")


async def _task_to_join(client: Client, node: Node, task_id: str | None) -> TaskSummary | None:
    """Return the named task, or by default the running turn, or else the latest one."""
    if task_id:
        task = await client.hub.task(task_id)
        if task.node_id != node.id:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"That conversation is with {task.node}, not {node.alias}; attach to that node.",
            )
        return task
    if turns := await turns_under_way(client, node.id):
        return the_only(turns, "--task")
    wanted = TaskFilter(
        node=node.id, state=[state for state in State if state.ended], by_change=True
    )
    latest = (await client.hub.tasks(wanted)).tasks
    return next((task for task in latest if task.started_at and not task.skill), None)


async def _run_agent(launch: TerminalCommand) -> int:
    env = {name: os.environ[name] for name in _TERMINAL_VARIABLES if name in os.environ}
    env |= launch.env
    with _keys_left_to_the_agent():
        try:
            agent = await asyncio.create_subprocess_exec(
                *launch.command, cwd=launch.workdir, env=env
            )
        except OSError as error:
            raise AnetError(
                Reason.PROGRAM_MISSING,
                f"{launch.command[0]} could not be started ({error.strerror}); see `anet doctor`.",
            ) from None
        try:
            return await agent.wait()
        finally:
            if agent.returncode is None:
                agent.terminate()
                await agent.wait()


@contextlib.contextmanager
def _keys_left_to_the_agent() -> Iterator[None]:
    """Leave SIGINT and SIGQUIT to the agent. Catch them, as it would inherit ignoring them."""
    before = {n: signal.signal(n, lambda *_: None) for n in (signal.SIGINT, signal.SIGQUIT)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
