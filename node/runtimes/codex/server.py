"""The app-server's protocol: JSON-RPC in both directions, a message to a line."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from node.runtimes.support.json_lines import Json, JsonLines

_METHOD_NOT_FOUND = -32601


class CodexRefused(Exception):
    """codex answered a request with an error."""


class CodexEnded(Exception):
    """codex's output has ended."""


class AppServer:
    def __init__(self, lines: JsonLines, tasks: asyncio.TaskGroup) -> None:
        self._lines = lines
        self._tasks = tasks
        self._numbers = itertools.count()
        self._calls: dict[int, asyncio.Future[Json]] = {}
        self._answering: dict[int | str, asyncio.Task[None]] = {}

    def notify(self, method: str) -> None:
        self._lines.send({"method": method})

    async def call(self, method: str, **params: object) -> Json:
        number = next(self._numbers)
        reply = self._calls[number] = asyncio.Future()
        self._lines.send({"id": number, "method": method, "params": params})
        try:
            message = await reply
        finally:
            del self._calls[number]
        if "error" in message:
            raise CodexRefused(message["error"]["message"])
        return message["result"] or {}

    async def listen(
        self,
        note: Callable[[str, Json], None],
        answer: Callable[[str, Json], Awaitable[Json | None]],
    ) -> None:
        """Dispatch messages. Each request gets its own task, since approval may take a day."""

        async def respond(request: Json) -> None:
            result = await answer(request["method"], request.get("params", {}))
            error = {"code": _METHOD_NOT_FOUND, "message": "Nobody is here to answer this."}
            reply = {"error": error} if result is None else {"result": result}
            self._lines.send({"id": request["id"], **reply})

        while (message := await self._lines.receive()) is not None:
            match message:
                case {"method": "serverRequest/resolved", "params": {"requestId": number}}:
                    if task := self._answering.pop(number, None):
                        task.cancel()
                case {"method": str(), "id": number}:
                    self._answering[number] = self._tasks.create_task(respond(message))
                case {"method": str(method), "params": dict(params)}:
                    note(method, params)
                case {"id": int(number)} if number in self._calls:
                    if not self._calls[number].done():
                        self._calls[number].set_result(message)
        raise CodexEnded
