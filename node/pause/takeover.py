"""Let a person take over one of a node's conversations in a terminal."""

from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.work import new_run_token
from node.config.definition import interactive
from node.control.models import TakeoverOrder, TerminalCommand
from node.fleet import Fleet
from node.runtimes.support.environment import agent_environment
from node.runtimes.support.reaper import wait_for_exit
from node.worker.journal import ADOPTED


async def terminal_command(fleet: Fleet, order: TakeoverOrder) -> TerminalCommand:
    """Return the command and environment that open a conversation. This changes nothing."""
    node, folder = fleet.running(order.node), fleet.find(order.node).folder
    config = folder.resolved_config()
    runtime = interactive(fleet.home, config)
    # A token that no run has: without one, `anet` in the agent's shell would be the operator.
    env = agent_environment(config) | node.context.env | {"ANET_TOKEN": new_run_token()[0]}
    agent_id = await _agent_id(fleet, order)
    command, env = runtime.in_terminal(agent_id, env, order.private)
    return TerminalCommand(
        command=command, env=env, workdir=config.workdir, lease=folder.attached_file
    )


async def hand_over(fleet: Fleet, order: TakeoverOrder) -> None:
    """Suspend the agent and wait until it leaves the conversation. Take the lease first."""
    node = fleet.running(order.node)
    node.holds.terminal.look()
    await node.worker.suspend(order.context_id or ADOPTED)
    await wait_for_exit(await _agent_id(fleet, order))


async def _agent_id(fleet: Fleet, order: TakeoverOrder) -> str:
    journal = fleet.running(order.node).context.journal
    if agent_id := await journal.conversation(order.context_id or ADOPTED).agent_id():
        return agent_id
    alias = fleet.find(order.node).folder.alias
    raise AnetError(
        Reason.NOT_FOUND,
        f"{alias} has not begun {'that' if order.context_id else 'a'} conversation; attach once "
        f"a task has started, as after `anet send {alias} TEXT`.",
    )
