"""Start a turn's agent, and let it exit in the background so that its result is not delayed."""

import asyncio
import contextlib
from collections.abc import Mapping

from hub.support.background import spawn
from node.processes.agent import AgentProcess
from node.runtimes.base import Turn
from node.runtimes.support.environment import without_proxy_for
from node.runtimes.support.stderr import Stderr

_HEAD_START_SECONDS = 0.03  # For the result, which would share the cores with a busy exit.
_EXIT_SECONDS = 5
_exiting: dict[str, asyncio.Task[None]] = {}


async def start_agent(
    turn: Turn, command: list[str], env: Mapping[str, str], resources: contextlib.AsyncExitStack
) -> tuple[AgentProcess, Stderr]:
    """Start an agent that lasts as long as `resources`, and reaches the hub without a proxy."""
    stderr = resources.enter_context(Stderr(turn))
    env = without_proxy_for(turn.hub_tools.url, env)
    start = turn.processes.spawn(command, workdir=turn.workdir, env=env, on_stderr=stderr.receive)
    return await resources.enter_async_context(start), stderr


def let_exit(agent_id: str, agent: AgentProcess, resources: contextlib.AsyncExitStack) -> None:
    """Take over `resources`, and close them once the agent has saved its state and exited."""
    _exiting[agent_id] = spawn(_end(agent, resources.pop_all()), "Ending an agent")
    _exiting[agent_id].add_done_callback(lambda _: _exiting.pop(agent_id, None))


async def wait_for_exit(agent_id: str) -> None:
    """Wait for a conversation's last agent to exit. Only then is it safe to resume."""
    if task := _exiting.get(agent_id):
        await asyncio.wait([task])


async def _end(agent: AgentProcess, resources: contextlib.AsyncExitStack) -> None:
    async with resources:
        await asyncio.sleep(_HEAD_START_SECONDS)
        agent.stdin.finish()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                await agent.stdout.forward(lambda _: None)
                await agent.wait()
