"""Let agents exit in the background after they answer, so that results are not delayed."""

import asyncio
import contextlib

from hub.support.background import spawn
from node.processes.agent import AgentProcess

_HEAD_START_SECONDS = 0.03  # For the result, which would share the cores with a busy exit.
_EXIT_SECONDS = 5
_leaving: dict[str, asyncio.Task[None]] = {}


def let_leave(agent_id: str, agent: AgentProcess, resources: contextlib.AsyncExitStack) -> None:
    """Take over `resources`, and close them once the agent has saved its state and exited."""
    _leaving[agent_id] = spawn(_see_out(agent, resources.pop_all()), "Ending an agent")
    _leaving[agent_id].add_done_callback(lambda _: _leaving.pop(agent_id, None))


async def has_left(agent_id: str) -> None:
    """Wait for a conversation's last agent to exit. Only then is it safe to resume."""
    if task := _leaving.get(agent_id):
        await asyncio.wait([task])


async def _see_out(agent: AgentProcess, resources: contextlib.AsyncExitStack) -> None:
    async with resources:
        await asyncio.sleep(_HEAD_START_SECONDS)
        agent.stdin.finish()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                await agent.stdout.forward(lambda _: None)
                await agent.wait()
