"""Start a plugin from its settings, and speak MCP over its pipes."""

import asyncio
import contextlib
import hashlib
import itertools
import logging
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from channels.platform import Json
from hub.protocol.errors import AnetError, Reason
from hub.support.background import spawn
from node.config.models import NodeConfig
from node.processes.agent import AgentProcess
from node.processes.supervisor import NodeProcesses
from node.runtimes.support.environment import agent_environment
from node.runtimes.support.json_lines import JsonLines
from node.runtimes.support.redact import quote_end

log = logging.getLogger(__name__)

MESSAGE = "notifications/claude/channel"
_STDERR_BYTES = 8 * 1024
_BACKLOG = 1_000
_METHOD_NOT_FOUND = -32601


@dataclass(frozen=True)
class PluginLaunch:
    command: list[str]
    workdir: Path
    variables: dict[str, str] = field(repr=False)

    @classmethod
    def read(cls, settings: Mapping[str, Any]) -> Self:
        pairs = [word.partition("=") for word in _words(settings.get("env"), "The variables")]
        if not all(name.isidentifier() and equals for name, equals, _ in pairs):
            raise AnetError(Reason.INVALID_INPUT, "Write each variable as NAME=VALUE.")
        command = _words(settings.get("command"), "The command")
        workdir = Path(os.path.expanduser(str(settings.get("workdir") or "~")))  # noqa: PTH111
        if not command:
            raise AnetError(Reason.INVALID_INPUT, "The plugin's command is missing; give one.")
        if not workdir.is_absolute():
            raise AnetError(Reason.INVALID_INPUT, "Give the plugin's folder as a full path.")
        return cls(command, workdir, {name: value for name, _, value in pairs})

    @property
    def id(self) -> str:
        return hashlib.sha256(ascii((self.command, str(self.workdir))).encode()).hexdigest()[:16]

    def environment(self) -> dict[str, str]:
        """Return the environment of a `command` agent, plus the configured variables."""
        plain = NodeConfig(runtime="command", workdir=self.workdir)
        return agent_environment(plain) | self.variables

    def check(self) -> None:
        program = self.command[0]
        if not self.workdir.is_dir():
            raise AnetError(
                Reason.BAD_CONFIG,
                f"The plugin's folder {self.workdir} is not there; restore it, or name another.",
            )
        found = self.workdir / program if os.sep in program else program
        if not shutil.which(found, path=self.environment().get("PATH")):
            raise AnetError(
                Reason.PROGRAM_MISSING,
                f"{program} was not found, or is not executable; install it, or give its path.",
            )


def _words(text: object, what: str) -> list[str]:
    try:
        if "\0" in str(text):
            raise ValueError("a NUL character")
        return shlex.split(str(text or ""))
    except ValueError as error:
        raise AnetError(
            Reason.INVALID_INPUT, f"{what} cannot be read ({error}); write it as for a shell."
        ) from None


class PluginProcess:
    def __init__(self, launch: PluginLaunch, child: AgentProcess, stderr: bytearray) -> None:
        self.messages: asyncio.Queue[Json | AnetError] = asyncio.Queue(_BACKLOG)
        """What it has sent, and at last why it ended."""
        self.ending: AnetError | None = None
        self._name = Path(launch.command[0]).name
        self._secrets = launch.variables
        self._child = child
        self._stderr = stderr
        self._lines = JsonLines(child, log)
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json | None]] = {}

    @classmethod
    @contextlib.asynccontextmanager
    async def start(
        cls, launch: PluginLaunch, processes: NodeProcesses
    ) -> AsyncIterator["PluginProcess"]:
        stderr = bytearray()

        def keep_end(data: bytes) -> None:
            stderr[:] = (stderr + data)[-_STDERR_BYTES:]

        launch.check()
        async with processes.spawn(
            launch.command, workdir=launch.workdir, env=launch.environment(), on_stderr=keep_end
        ) as child:
            plugin = cls(launch, child, stderr)
            reading = spawn(plugin._read(), f"Reading the plugin {plugin._name}", log)
            try:
                yield plugin
            finally:
                reading.cancel()
                plugin._end(plugin.fault("was stopped"))

    def notify(self, method: str) -> None:
        self._lines.send({"jsonrpc": "2.0", "method": method})

    async def request(self, method: str, params: Json, seconds: float) -> Json:
        if self.ending:
            raise self.ending
        number = next(self._numbers)
        answered = self._waiting[number] = asyncio.Future()
        self._lines.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        try:
            async with asyncio.timeout(seconds):
                answer = await answered
        except TimeoutError:
            raise self.fault(f"did not answer {method} within {seconds:g} s") from None
        finally:
            del self._waiting[number]
        match answer:
            case {"result": dict(result)}:
                return result
            case {"error": {"message": str(cause)}}:
                cause = _hidden(cause, self._secrets)
                raise AnetError(Reason.BACKEND_FAILED, f'The plugin refused {method}: "{cause}".')
        raise self.ending or self.fault(f"answered {method} with something that is not MCP")

    def fault(self, what: str) -> AnetError:
        said = _hidden(self._stderr.decode(errors="replace"), self._secrets)
        last = f'; its last words were "{said}"' if said else ""
        return AnetError(
            Reason.BACKEND_FAILED,
            f"The plugin {self._name} {what}{last}. Check its command and its variables.",
        )

    async def _read(self) -> None:
        try:
            while (message := await self._lines.receive()) is not None:
                await self._take(message)
            async with asyncio.timeout(5):
                status = await self._child.wait()
            what = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
        except TimeoutError:
            what = "closed its output"
        except AnetError:
            what = "sent a message that is too large"
        except Exception:  # Its channel must learn of the end, or it would wait for ever.
            log.exception("Reading the plugin %s failed", self._name)
            what = "could not be read"
        self._end(ending := self.fault(what))
        await self.messages.put(ending)

    async def _take(self, message: Json) -> None:
        match message:
            case {"method": "ping", "id": id_}:
                self._lines.send({"jsonrpc": "2.0", "id": id_, "result": {}})
            case {"method": _, "id": id_}:
                error = {"code": _METHOD_NOT_FOUND, "message": "Method not found"}
                self._lines.send({"jsonrpc": "2.0", "id": id_, "error": error})
            case {"method": method, "params": dict(params)} if method == MESSAGE:
                await self.messages.put(params)
            case {"id": int(number)} if number in self._waiting:
                if not self._waiting[number].done():
                    self._waiting[number].set_result(message)

    def _end(self, why: AnetError) -> None:
        self.ending = self.ending or why
        for answered in self._waiting.values():
            if not answered.done():
                answered.set_result(None)


def _hidden(text: str, variables: Mapping[str, str]) -> str:
    """Return the end of `text`, redacting every configured variable except PATH."""
    named = {f"secret {name}": value for name, value in variables.items() if name != "PATH"}
    return quote_end(text, named)
