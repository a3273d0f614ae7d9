"""Any program as an agent: the task on stdin, and stdout, exactly, as the result."""

import codecs
import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from node.config.models import NodeConfig
from node.processes.pipes import PipeReader
from node.runtimes.base import Turn
from node.runtimes.command.options import SESSION_ID, CliOptions
from node.runtimes.command.output_folder import collecting
from node.runtimes.command.output_formats import ParsedOutput
from node.runtimes.support.json_lines import LINE_BYTES
from node.runtimes.support.redact import quote_end, well_formed
from node.runtimes.support.stderr import Stderr

_COULD_NOT_RUN = (126, 127)
"""What a shell says of a missing program. Any other status is an answer about the task."""


class CommandRuntime:
    def __init__(self, config: NodeConfig) -> None:
        if not config.command or not config.command[0]:
            raise AnetError(
                Reason.BAD_CONFIG,
                "The command runtime needs a program; name it after `--`, as in `-- wc -l`.",
            )
        self._command = config.command
        self._options = config.cli
        self._workdir = config.workdir

    async def run(self, turn: Turn) -> str:
        options = self._options
        if options is None:
            return await self._run(turn, self._command, turn.env, turn.text, None)
        session = await turn.conversation.agent_id()
        resume = [a.replace(SESSION_ID, session) for a in options.resume_args] if session else []
        env = {name: value for name, value in turn.env.items() if name not in options.env_remove}
        reading = ParsedOutput(options) if _has_meaning(options) else None
        async with contextlib.AsyncExitStack() as stack:
            if options.output_dir:
                folder = self._workdir / options.output_dir
                await stack.enter_async_context(collecting(folder, turn))
            return await self._run(turn, [*self._command, *resume], env, f"{turn.text}\n", reading)

    async def _run(
        self,
        turn: Turn,
        command: list[str],
        env: Mapping[str, str],
        text: str,
        reading: ParsedOutput | None,
    ) -> str:
        with Stderr(turn) as stderr:
            async with turn.processes.spawn(
                command, workdir=turn.workdir, env=env, on_stderr=stderr.receive
            ) as agent:
                agent.stdin.write(text.encode())
                agent.stdin.finish()
                pieces, said = _decoded(agent.stdout), []
                async for piece in _understood(pieces, reading, turn) if reading else pieces:
                    turn.output.write(piece)
                    said.append(piece)
                status = await agent.wait()
                if reading and reading.failure is not None:
                    raise AnetError(
                        Reason.BACKEND_FAILED,
                        f'{Path(command[0]).name} failed, saying "'
                        f'{quote_end(reading.failure, turn.env)}"; see to that, then retry.',
                    )
                if status:
                    at_fault = None if status in _COULD_NOT_RUN else "task"
                    raise stderr.failure(command[0], status, at_fault=at_fault)
        return "".join(said)


def _has_meaning(options: CliOptions) -> bool:
    return options.output != "raw" or bool(options.session_id_path)


async def _decoded(stdout: PipeReader) -> AsyncIterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while data := await stdout.read():
            if text := decoder.decode(data):
                yield text
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        if valid := error.object[: error.start]:
            yield valid.decode()
        raise AnetError(
            Reason.INVALID_OUTPUT,
            "The program's output is not valid UTF-8; have it print UTF-8, "
            "or write binary data to a file and print the path.",
        ) from None


async def _understood(
    pieces: AsyncIterator[str], reading: ParsedOutput, turn: Turn
) -> AsyncIterator[str]:
    saved = None
    async for line in _lines(pieces):
        text = reading.text_of(line)
        if reading.session_id != saved:  # At once, so that a turn cut short can be continued.
            await turn.conversation.save_agent_id(saved := reading.session_id)
        if text:
            yield well_formed(text)
    turn.meter.add(reading.usage)


async def _lines(pieces: AsyncIterator[str]) -> AsyncIterator[str]:
    unfinished: list[str] = []
    length = 0
    async for piece in pieces:
        *ends, rest = piece.split("\n")
        for end in ends:
            yield "".join([*unfinished, end, "\n"])
            unfinished, length = [], 0
        unfinished.append(rest)
        if (length := length + len(rest)) > LINE_BYTES:
            raise AnetError(
                Reason.RESULT_TOO_LARGE,
                f"The program wrote a line of over {LINE_BYTES // limits.MIB} MiB; "
                "have it work on smaller pieces.",
            )
    if length:
        yield "".join(unfinished)
