"""The opencode runtime. It uses ACP, plus opencode's HTTP API for retries, usage and MCP status."""

import asyncio
import base64
import contextlib
import re
import secrets
import socket
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import httpx
from httpx_sse import aconnect_sse

from hub.protocol.approvals import ToolUse
from hub.protocol.errors import AnetError, Reason
from hub.protocol.reports import Usage
from hub.support.backoff import rest
from node.config.models import HUB_SERVER, NodeConfig
from node.runtimes.acp import opencode_settings
from node.runtimes.acp.agent import AcpAgent, loopback_client
from node.runtimes.acp.calls import AcpToolCall, paths_in
from node.runtimes.acp.opencode_settings import GatedShell
from node.runtimes.acp.runtime import Acp
from node.runtimes.support.approvals import command_use, edit_use, other_use
from node.runtimes.support.json_lines import Json
from node.runtimes.support.redact import quote

_CUT_SHORT = {"length": "max_tokens", "content-filter": "refusal"}
_LIMIT = re.compile("rate.?limit|usage.?limit|too many requests|quota", re.IGNORECASE)
_RETRIES = 2
_LONGEST_PAUSE_SECONDS = 30
_LAG_SECONDS = 5  # By which one of its two channels may trail the other.


class _Opencode(AcpAgent):
    login = "run `opencode auth login` in a terminal, or check the key in the node's env"
    system_prompt_at_launch = True
    meters_itself = True

    def launch(self, resources: contextlib.AsyncExitStack) -> tuple[list[str], Mapping[str, str]]:
        private = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="anet-")))
        self._shell = GatedShell(private, self.turn.env)
        env = opencode_settings.environment(self.config, self.turn.env, private, self._shell.path)
        # By default the API is open to anyone on this machine.
        port, password = _free_port(), secrets.token_urlsafe()
        env |= {"OPENCODE_SERVER_USERNAME": "anet", "OPENCODE_SERVER_PASSWORD": password}
        basic = base64.b64encode(f"anet:{password}".encode()).decode()
        self._api = loopback_client(
            base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Basic {basic}"}
        )
        resources.push_async_callback(self._api.aclose)
        self._listening, self._idle = asyncio.Event(), asyncio.Event()
        self._counted: set[str] = set()
        self._last_reason = ""
        self._failure: AnetError | None = None
        program, *extra = self.config.command
        listening = ["--hostname=127.0.0.1", f"--port={port}", "--mdns=false"]
        return [program, "acp", *listening, *extra], env

    async def prepare(self, session_id: str, servers: list[str], tasks: asyncio.TaskGroup) -> None:
        tasks.create_task(self._watch(session_id))
        states = await self._ask("GET", "/mcp")
        for name in servers:
            state = states.get(name, {"status": "missing"})
            if state["status"] != "connected":
                cause = quote(state.get("error") or state["status"], self.turn.env)
                raise self.no_hub_tools(cause) if name == HUB_SERVER else _no_server(name, cause)
        rules = opencode_settings.rules(self.config, await self._ask("GET", "/config"))
        session = await self._ask("PATCH", f"/session/{session_id}", {"permission": rules})
        if session.get("permission", [])[-len(rules) :] != rules:
            raise _unfamiliar("it did not take the node's permission rules")
        if self.config.skip_permissions or opencode_settings.allows_commands(rules):
            self._shell.allow_any()
        await self._listening.wait()

    def is_hub_tool(self, call: AcpToolCall, request: Json) -> bool:
        return False  # The rules allow those, so they are never asked about.

    async def describer(self, call: AcpToolCall, request: Json) -> Callable[[], ToolUse]:
        await rest(call.begun, _LAG_SECONDS)  # The arguments may come after the request.
        pending = await self._pending(call)
        return lambda: _describe(pending, call, request, self.turn.workdir)

    def allowed(self, request: Json) -> None:
        if request.get("kind") == "execute" and not self.config.skip_permissions:
            self._shell.allow_once(request["raw_input"]["command"])

    async def explain(self, call: AcpToolCall, why: str) -> bool:
        pending = await self._pending(call)
        if pending:
            reply = {"reply": "reject", "message": why}
            await self._ask("POST", f"/permission/{pending['id']}/reply", reply)
        return bool(pending)

    async def settle(self) -> None:
        await rest(self._idle, _LAG_SECONDS)
        self._idle.clear()
        if self._failure:
            raise self._failure
        if self._last_reason in _CUT_SHORT:  # opencode reports these as an ordinary end.
            raise self.unfinished(_CUT_SHORT[self._last_reason])

    async def _pending(self, call: AcpToolCall) -> Json | None:
        waiting = await self._ask("GET", "/permission")
        return next(
            (p for p in waiting if p.get("tool", p).get("callID", p["id"]) == call.id), None
        )

    async def _ask(self, method: str, path: str, body: Json | None = None) -> Any:
        try:
            return (await self._api.request(method, path, json=body)).raise_for_status().json()
        except httpx.HTTPStatusError as error:
            raise _unfamiliar(f"{path} answered {error.response.status_code}") from None
        except (httpx.HTTPError, ValueError) as error:
            raise _unfamiliar(f"{path} gave {type(error).__name__}") from None

    async def _watch(self, session_id: str) -> None:
        try:
            await self._follow(session_id)
        except AnetError as error:
            # Stopped rather than killed, it still delivers the text that is on its way.
            self._failure = error
            self._idle.set()
            with contextlib.suppress(AnetError):
                await self._ask("POST", f"/session/{session_id}/abort")
        await asyncio.sleep(_LAG_SECONDS)  # The prompt's end, or opencode's exit, comes first.
        raise self._failure or _unfamiliar("its stream of events ended")

    async def _follow(self, session_id: str) -> None:
        with contextlib.suppress(httpx.HTTPError):
            async with aconnect_sse(self._api, "GET", "/event", timeout=None) as source:
                async for message in source.aiter_sse():
                    self._listening.set()
                    event = message.json()
                    if event.get("properties", {}).get("sessionID") == session_id:
                        self._note(event["type"], event["properties"])

    def _given_up(self, cause: str, next_try: float, pause: float) -> AnetError:
        """Build the error for abandoned retries. With no status given, a long pause means 429."""
        if pause > _LONGEST_PAUSE_SECONDS:
            return self.failure(cause, 429, resets_at=next_try)
        return self.failure(cause, 429 if _LIMIT.search(cause) else None)

    def _note(self, kind: str, news: Json) -> None:
        match kind, news:
            case "session.status", {"status": {"type": "idle"}}:
                self._idle.set()
            case "session.status", {"status": {"type": "retry"} as retry}:
                pause = retry["next"] / 1000 - time.time()
                if retry["attempt"] > _RETRIES or pause > _LONGEST_PAUSE_SECONDS:
                    raise self._given_up(retry["message"], retry["next"] / 1000, pause)
                self.turn.log.info("opencode retries: %s", quote(retry["message"], self.turn.env))
            case "session.error", {"error": {"name": "APIError", "data": dict(error)}}:
                raise self.failure(error["message"], error.get("statusCode"))
            case "message.part.updated", {"part": {"type": "step-finish"} as step}:
                if step["id"] not in self._counted:
                    self._counted.add(step["id"])
                    self._count(step)

    def _count(self, step: Json) -> None:
        tokens = step["tokens"]
        usage = Usage(
            input_tokens=tokens["input"] + sum(tokens["cache"].values()),
            output_tokens=tokens["output"] + tokens["reasoning"],
            cost=step["cost"] or None,  # It gives 0 for a model whose price it does not know.
        )
        self.turn.meter.add(usage, model_calls=1)
        self._last_reason = step["reason"]
        if step["reason"] == "unknown" and not usage.tokens:  # It would ask again, without end.
            raise self.failure("The model's stream was cut before its answer ended.")


def _describe(pending: Json | None, call: AcpToolCall, request: Json, workdir: Path) -> ToolUse:
    if pending is None or not call.begun.is_set():
        raise ValueError("opencode did not say what the call is.")
    arguments = call.fields.get("raw_input") or {}
    match pending["permission"], pending["metadata"]:
        case "bash", {"command": str(command)}:
            return command_use("bash", command, arguments.get("workdir") or ".", workdir)
        case "edit", {"diff": str(diff)}:
            return edit_use("edit", paths_in(request), workdir, diff)
    name, patterns = pending["permission"], [p for p in pending["patterns"] if p != "*"]
    return other_use(" ".join([name, *patterns]), arguments)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


def _no_server(name: str, cause: str) -> AnetError:
    return AnetError(
        Reason.BACKEND_FAILED,
        f"opencode could not load the MCP server {name} ({cause}); "
        "check the node's `mcp_servers`, then retry the task.",
    )


def _unfamiliar(what: str) -> AnetError:
    return AnetError(
        Reason.BACKEND_FAILED,
        f"anet cannot follow this opencode ({what}); retry the task, or install opencode 1.19.",
    )


class Opencode(Acp):
    agent_type = _Opencode
    takes_allowed_tools = True

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        list(opencode_settings.allowed(config.allowed_tools))
        if opencode_settings.CONFIG_VARIABLE in config.env:
            raise AnetError(
                Reason.BAD_CONFIG,
                f"anet itself sets {opencode_settings.CONFIG_VARIABLE}; "
                "put those settings in a file, and name it in OPENCODE_CONFIG.",
            )
