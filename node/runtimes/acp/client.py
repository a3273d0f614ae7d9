"""anet's ACP client: it receives the agent's updates and answers its permission requests."""

import asyncio
from typing import Any

from acp import schema

from hub.protocol.errors import AnetError
from hub.protocol.reports import Usage
from node.runtimes.acp.agent import AcpAgent
from node.runtimes.acp.bookmark import Bookmark
from node.runtimes.acp.calls import AcpToolCall
from node.runtimes.support.approvals import refusal
from node.runtimes.support.json_lines import Json, JsonLines
from node.runtimes.support.transcript import Ending, Transcript

_ONLY_FOR_GOOD = "Permission was denied, because the agent offers no way to allow this just once."


class AcpClient:
    """The ACP client and transport in one, to catch errors that the library would only log."""

    def __init__(self, agent: AcpAgent, lines: JsonLines, transcript: Transcript) -> None:
        self.failure: asyncio.Future[AnetError] = asyncio.Future()
        self.bookmark: Bookmark | None = None
        """Set as the turn starts. What comes before that is a replay of earlier turns."""
        self.answer: list[str] = []
        self.unexplained: list[str] = []
        """Denials whose reasons the model has not been told."""
        self._agent = agent
        self._turn = agent.turn
        self._lines = lines
        self._transcript = transcript
        self._calls: dict[str, AcpToolCall] = {}
        self._message_id: str | None = None

    def release(self) -> None:
        """Drop references to the turn, since the library's cycles keep this object alive."""
        del self._agent, self._turn, self._lines, self._transcript, self._calls, self.answer

    async def send(self, message: Json) -> None:
        self._lines.send(message)

    async def receive(self) -> Json | None:
        try:
            return await self._lines.receive()
        except AnetError as error:
            self._fail(error)
            return None

    async def close(self) -> None:
        """Do nothing, since the process owns the pipes."""

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if self.bookmark is None or session_id != self.bookmark.session_id:
            return
        try:
            match update:
                case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                    self._say(text, update.message_id)
                case schema.ToolCallStart() | schema.ToolCallProgress():
                    self._show(update.model_dump(exclude_none=True))
                case schema.UsageUpdate() if not self._agent.meters_itself:
                    self._turn.meter.add(self.bookmark.advance(_totals(update)))
        except AnetError as error:
            self._fail(error)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        offered: dict[str, str] = {option.kind: option.option_id for option in options}
        try:
            chosen = await self._choose(tool_call.model_dump(exclude_none=True), offered)
        except AnetError as error:
            self._fail(error)
            chosen = None
        return schema.RequestPermissionResponse(
            outcome=schema.DeniedOutcome(outcome="cancelled")
            if chosen is None
            else schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

    async def _choose(self, request: Json, offered: dict[str, str]) -> str | None:
        """Pick a permission option. Never pick "always", which could not be undone."""
        call = self._call(request)
        why = await self._refusal(call, request) if "allow_once" in offered else _ONLY_FOR_GOOD
        if why is None:
            self._agent.allowed(request)
        else:
            self._transcript.step(call.id, request.get("title") or call.title)
            self._transcript.end_step(call.id, "denied", why)
            if not await self._agent.explain(call, why):
                self.unexplained.append(why)
        return offered.get("allow_once" if why is None else "reject_once")

    async def _refusal(self, call: AcpToolCall, request: Json) -> str | None:
        if self._agent.config.skip_permissions or self._agent.is_hub_tool(call, request):
            return None
        return await refusal(self._turn, await self._agent.describer(call, request))

    def _say(self, text: str, message_id: str | None) -> None:
        if message_id != self._message_id:
            self._message_id = message_id
            self._transcript.end_paragraph()
            self.answer += ["\n\n"] if self.answer else []
        self.answer.append(text)
        self._transcript.write(text)

    def _show(self, update: Json) -> None:
        call = self._call(update)
        call.fields |= update
        self._transcript.step(call.id, call.title)
        status = update.get("status", "pending")
        if status != "pending":
            call.begun.set()
        if status in ("completed", "failed"):
            ending: Ending = "done" if status == "completed" else "failed"
            self._transcript.end_step(call.id, ending, call.outcome)
            call.fields = {}

    def _call(self, news: Json) -> AcpToolCall:
        call_id = news["tool_call_id"]
        if call_id not in self._calls:
            self._calls[call_id] = AcpToolCall(
                call_id, news.get("name") or news.get("title") or "A tool"
            )
            self.answer = []  # What comes before a tool call is not the answer.
            self._transcript.end_paragraph()
            if not self._agent.meters_itself:  # The protocol shows no model calls, only these.
                self._turn.meter.add(Usage(), model_calls=1)
        return self._calls[call_id]

    def _fail(self, error: AnetError) -> None:
        if not self.failure.done():
            self.failure.set_result(error)


def _totals(update: schema.UsageUpdate) -> dict[str, float]:
    totals: dict[str, float] = {}
    if tokens := update.cumulative_usage:
        totals["output_tokens"] = output = tokens.output_tokens or 0
        totals["input_tokens"] = max(tokens.total_tokens - output, 0)
    if update.cost and update.cost.currency == "USD":
        totals["cost"] = update.cost.amount
    return totals
