"""Starting agents so that none outlives its run or its daemon."""

import contextlib
import errno
import hashlib
import os
import secrets
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from hub.protocol.errors import AnetError, Reason
from hub.support.open_files import ran_out
from node.processes.agent import AgentProcess
from node.processes.freezer import Freezer
from node.processes.guardian_link import GuardianLink
from node.processes.threads import despite_cancellation
from node.processes.tree import MARK_VARIABLE, end_tree


class Supervisor:
    """Owns a daemon's agent processes. Entering ends leftover ones, so hold the home's lock."""

    def __init__(self, home_path: Path) -> None:
        self._home_mark = hashlib.sha256(os.fsencode(home_path.resolve())).hexdigest()[:16] + "."
        self._mark = f"{self._home_mark}{secrets.token_hex(8)}."
        self._guard = GuardianLink(self._mark)
        self._agents: dict[AgentProcess, str] = {}

    async def __aenter__(self) -> Self:
        await despite_cancellation(lambda: end_tree(self._home_mark))
        return self

    async def __aexit__(self, *exception: object) -> None:
        sessions = [agent.session for agent in self._agents]
        try:
            if self._guard.started:
                await despite_cancellation(lambda: end_tree(self._mark, sessions))
        finally:
            self._guard.close()

    def for_node(self, node_key: str) -> "NodeProcesses":
        return NodeProcesses(self._mark, self._guard, self._agents, node_key)


@dataclass(frozen=True)
class NodeProcesses:
    _daemon_mark: str
    _guard: GuardianLink
    _agents: dict[AgentProcess, str]
    _key: str
    _freezer: Freezer = field(default_factory=Freezer)

    def of_run(self, freezer: Freezer) -> "NodeProcesses":
        """Return a copy that registers every process it starts with `freezer`."""
        return replace(self, _freezer=freezer)

    def pids(self) -> list[int]:
        """Return the root pid of each of the node's running agents."""
        return [a.pid for a, key in self._agents.items() if key == self._key and a.running]

    @contextlib.asynccontextmanager
    async def spawn(
        self,
        command: Sequence[str],
        *,
        workdir: Path,
        env: Mapping[str, str],
        on_stderr: Callable[[bytes], None],
    ) -> AsyncIterator[AgentProcess]:
        """Start an agent, and end its process tree when the block exits."""
        await self._freezer.hold_back()
        mark = self._daemon_mark + secrets.token_hex(8)
        try:
            self._guard.ensure()
            child = subprocess.Popen(
                command,
                cwd=workdir,
                env={**env, MARK_VARIABLE: mark},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise _cannot_start(error, command[0], workdir) from None
        self._guard.add(child.pid)
        agent = AgentProcess(child, mark, on_stderr)
        self._agents[agent] = self._key
        self._freezer.agents[agent] = mark
        cut_short = True
        try:
            yield agent
            cut_short = False
        finally:
            try:
                await agent.end(thoroughly=cut_short)
            finally:
                del self._agents[agent], self._freezer.agents[agent]
                self._guard.remove(child.pid)


def _cannot_start(error: OSError, program: str, workdir: Path) -> AnetError:
    if shortage := ran_out(error):
        message = f"{program} could not be started: {shortage}"
        return AnetError(Reason.BACKEND_FAILED, message, at_fault="node", **shortage.facts)
    if error.filename in (workdir, str(workdir)):
        return AnetError(
            Reason.BAD_CONFIG,
            f"The working directory {workdir} cannot be entered ({error.strerror}); "
            "restore it, or create the node again with another --workdir.",
            at_fault="node",
        )
    if error.errno == errno.ENOENT and os.sep in program and (workdir / program).exists():
        problem = "names an interpreter that is missing; correct its #! line"
    elif error.errno == errno.ENOENT:
        problem = "was not found; install it, or create the node again with its new path"
    elif error.errno == errno.EACCES:
        problem = "is not executable; allow that with `chmod +x`"
    elif error.errno == errno.ENOEXEC:
        problem = "is not a program for this machine; if it is a script, give it a #! line"
    else:
        return AnetError(
            Reason.BACKEND_FAILED,
            f"{program} could not be started ({error.strerror}); put that right, then retry.",
            at_fault="node",
        )
    return AnetError(Reason.PROGRAM_MISSING, f"{program} {problem}.", at_fault="node")
