"""Run one turn of a Codex thread, handling its notifications and approval requests."""

import asyncio
import contextlib
import json
from collections.abc import Callable

from hub.protocol.approvals import ToolUse
from hub.protocol.errors import AnetError
from hub.protocol.reports import Usage
from node.runtimes.base import Turn
from node.runtimes.codex import tool_use
from node.runtimes.codex.server import AppServer, CodexRefused
from node.runtimes.support.approvals import other_use, refusal
from node.runtimes.support.json_lines import Json
from node.runtimes.support.model_errors import model_refusal
from node.runtimes.support.redact import quote
from node.runtimes.support.transcript import Ending, Transcript, final_answer

NAME = "Codex"

_LOGIN = "run `codex login` in a terminal, or check the key in the node's env"
_STATUSES = {
    "unauthorized": 401,
    "badRequest": 400,
    "contextWindowExceeded": 400,
    "modelNotFound": 404,
    "rateLimitExceeded": 429,
    "usageLimitExceeded": 429,
    "internalServerError": 500,
}
_ENDINGS: dict[str, Ending] = {"completed": "done", "declined": "denied"}


class CodexSession:
    def __init__(self, turn: Turn, server: AppServer, transcript: Transcript, *, ask: bool) -> None:
        self._turn = turn
        self._server = server
        self._transcript = transcript
        self._ask = ask
        self._thread_id = self._turn_id = ""
        self._total_tokens = 0
        self._open_calls: dict[str, Json] = {}
        self._streamed = ""
        self._answer = ""
        self._resets_at: float | None = None
        self._ended: asyncio.Future[Json] = asyncio.Future()

    async def take_turn(self, thread_id: str) -> str:
        self._thread_id = thread_id
        task = [{"type": "text", "text": self._turn.text}]
        await self._server.call("turn/start", threadId=thread_id, input=task)
        ending = await self._ended
        if ending["status"] != "completed":
            raise self._failure(ending.get("error") or {"message": ending["status"]})
        return final_answer(NAME, self._answer)

    def note(self, method: str, news: Json) -> None:
        if method == "thread/tokenUsage/updated":
            self._count(news)
        if method == "account/rateLimits/updated":
            self._resets_at = _when_all_lift(news.get("rateLimits") or {})
        if news.get("threadId") != self._thread_id:
            return
        match method, news:
            case "turn/started", {"turn": {"id": str(turn_id)}}:
                self._turn_id = turn_id
            case "turn/completed", {"turn": dict(ending)} if not self._ended.done():
                self._ended.set_result(ending)
            case "item/agentMessage/delta", {"itemId": str(item_id), "delta": str(text)}:
                self._streamed = item_id
                self._transcript.write(text)
            case "item/completed", {"item": {"type": "agentMessage"} as message}:
                if message["id"] != self._streamed:
                    self._transcript.write(message["text"])
                self._transcript.end_paragraph()
                self._answer = message["text"]
            case "item/started", {"item": dict(item)} if title := _title(item):
                self._open_calls[item["id"]] = item
                self._transcript.step(item["id"], title)
                self._answer = ""  # What comes before a tool call is not the answer.
            case "item/completed", {"item": dict(item)} if title := _title(item):
                self._open_calls.pop(item["id"], None)
                self._transcript.step(item["id"], title)
                status = _ENDINGS.get(item.get("status", "completed"), "failed")
                self._transcript.end_step(item["id"], status, _outcome(item))
            case "error", {"willRetry": True, "error": {"message": str(cause)}}:
                self._turn.log.info("codex retries: %s", quote(cause, self._turn.env))

    async def answer(self, method: str, request: Json) -> Json | None:
        workdir, call_id = self._turn.workdir, request.get("itemId", "")
        match method, request:
            case "item/commandExecution/requestApproval", _:
                allowed = await self._allows(call_id, lambda: tool_use.command(request, workdir))
            case "item/fileChange/requestApproval", _:
                changes = self._open_calls.get(call_id, {}).get("changes", [])
                allowed = await self._allows(
                    call_id, lambda: tool_use.file_change(request, changes, workdir)
                )
            case "item/permissions/requestApproval", {"permissions": wanted}:
                allowed = await self._allows(
                    call_id, lambda: other_use("Widen the sandbox", wanted)
                )
                return {"permissions": wanted if allowed else {}, "scope": "turn"}
            case "mcpServer/elicitation/request", _:
                allowed = await self._allows_mcp_call(request["serverName"], request.get("_meta"))
                return {"action": "accept", "content": {}} if allowed else {"action": "decline"}
            case _:
                return None
        return {"decision": "accept" if allowed else "decline"}

    async def _allows_mcp_call(self, server: str, about: Json | None) -> bool:
        """Ask to approve an MCP tool call. Decline a server's own questions to the user."""
        if not about or about.get("codex_approval_kind") != "mcp_tool_call":
            return False
        tool, arguments = about.get("tool_name"), about.get("tool_params")
        calls = (
            call_id
            for call_id, call in self._open_calls.items()
            if (call.get("server"), call.get("tool")) == (server, tool)
            and (call["arguments"] or {}) == (arguments or {})
        )
        call_id = next(calls, "")
        return bool(call_id) and await self._allows(
            call_id, lambda: other_use(f"mcp__{server}__{tool}", arguments)
        )

    async def _allows(self, call_id: str, describe: Callable[[], ToolUse]) -> bool:
        why = await refusal(self._turn, describe) if self._ask else None
        if why is None:
            return True
        self._transcript.end_step(call_id, "denied", why)
        # A decision has no room for a reason, so that goes into the thread just ahead of it.
        content = [{"type": "input_text", "text": f"About tool call {call_id}: {why}"}]
        message = {"type": "message", "role": "developer", "content": content}
        with contextlib.suppress(CodexRefused):
            await self._server.call(
                "thread/inject_items", threadId=self._thread_id, items=[message]
            )
        return False

    def _count(self, news: Json) -> None:
        """Add new usage. codex repeats its figures on resume and on rate limit changes."""
        total, last = news["tokenUsage"]["total"]["totalTokens"], news["tokenUsage"]["last"]
        if total != self._total_tokens and news["turnId"] == self._turn_id:
            usage = Usage(input_tokens=last["inputTokens"], output_tokens=last["outputTokens"])
            self._turn.meter.add(usage, model_calls=1)
        self._total_tokens = total

    def _failure(self, error: Json) -> AnetError:
        kind = error.get("codexErrorInfo")
        if isinstance(kind, dict):
            status = next((facts.get("httpStatusCode") for facts in kind.values()), None)
        else:
            status = _STATUSES.get(kind or "")
        cause = quote(f"{error['message']} {error.get('additionalDetails') or ''}", self._turn.env)
        code = f" with status {status}" if status else ""
        what = f'{NAME} failed{code}: "{cause}"'
        return model_refusal(what, status, login=_LOGIN, resets_at=self._resets_at)


def _when_all_lift(limits: Json) -> float | None:
    windows = [limits.get(name) or {} for name in ("primary", "secondary")]
    used_up = [
        w["resetsAt"] for w in windows if w.get("usedPercent", 0) >= 100 and w.get("resetsAt")
    ]
    return max(used_up, default=None)


def _title(item: Json) -> str | None:
    """Return a step title for a tool call, or None for any other item."""
    match item:
        case {"type": "commandExecution", "command": str(command)}:
            return f"shell {tool_use.unwrapped(command)}"
        case {"type": "fileChange", "changes": list(changes)}:
            return f"apply_patch {' '.join(tool_use.paths_in(changes))}"
        case {"type": "mcpToolCall", "server": server, "tool": tool, "arguments": arguments}:
            return f"mcp__{server}__{tool} {json.dumps(arguments, ensure_ascii=False)}"
        case {"type": "webSearch" | "imageView" | "imageGeneration" | "sleep" as kind}:
            return f"{kind} {item.get('query') or item.get('path') or ''}".strip()
    return None


def _outcome(item: Json) -> str:
    match item:
        case {"error": {"message": str(text)}} | {"aggregatedOutput": str(text)}:
            return text
        case {"result": {"content": list(blocks)}}:
            return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in blocks)
        case {"changes": list(changes)}:
            return "\n".join(change["diff"] for change in changes)
    return ""
