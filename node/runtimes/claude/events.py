"""Claude Code's stream-json events, turned into live text, steps and a result."""

import json
from typing import Any

from node.runtimes.base import Turn
from node.runtimes.support.model_errors import model_refusal
from node.runtimes.support.redact import quote
from node.runtimes.support.transcript import Ending, Transcript, final_answer

Event = dict[str, Any]

NAME = "Claude Code"
OUT_OF_BUDGET = "error_max_budget_usd"

_SUBJECTS = ("command", "file_path", "pattern", "url", "query", "description")
_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")
_TROUBLE = "anet_trouble"  # What earlier events said of an error, kept with the result.
_AS_STATUS = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}
_LOGIN = "run `claude` in a terminal and log in, or check the key in the node's env"


class ClaudeProgress:
    """Writes a turn's events to its transcript as they arrive."""

    def __init__(self, turn: Turn, transcript: Transcript) -> None:
        self._turn = turn
        self._transcript = transcript
        self._streamed_message: str | None = None
        self._message_text: list[str] = []
        self._cut_text = ""
        self._trouble: Event = {}

    def show(self, event: Event) -> None:
        from_subagent = bool(event.get("parent_tool_use_id"))
        match event:
            case {"type": "stream_event", "event": dict(piece)} if not from_subagent:
                self._show_piece(piece)
            # An API error is dressed as a message too; the result reports it.
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                if not from_subagent:
                    self._trouble["kind"] = event.get("error")
                unseen = message.get("id") != self._streamed_message
                with_text = unseen and not from_subagent and not event.get("error")
                for block in blocks:
                    self._show_block(block, with_text=with_text)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._show_block(block, with_text=False)
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                rejected = limit.get("status") == "rejected"
                self._trouble["resets_at"] = limit.get("resetsAt") if rejected else None
            case {"type": "system", "subtype": "api_retry"}:
                cause = event.get("error_status") or event.get("error")
                self._turn.log.info("claude retries after a model error (%s)", cause)
            case {"type": "result", "permission_denials": list(denials)}:
                for denial in denials:
                    why = "Claude Code's own rules forbid this."
                    self._transcript.end_step(denial.get("tool_use_id"), "denied", why)

    def whole(self, result: Event) -> Event:
        """Return the result with the full answer. claude may report less than it streamed."""
        if result.get("subtype") == OUT_OF_BUDGET and result.get("stop_reason") == "end_turn":
            answer = "".join(self._message_text)
            result = {**result, "subtype": "success", "is_error": False, "result": answer}
        # It continues an answer that ran out of tokens, but reports only the last piece.
        if result.get("is_error") or not result.get("result"):
            return {**result, _TROUBLE: self._trouble}
        return {**result, "result": self._cut_text + result["result"]}

    def _show_piece(self, piece: Event) -> None:
        match piece:
            case {"type": "message_start", "message": {"id": str(message_id)}}:
                self._streamed_message = message_id
                self._message_text = []
            case {"type": "message_delta", "delta": {"stop_reason": reason}}:
                if reason in _OUT_OF_TOKENS:
                    self._cut_text += "".join(self._message_text)
            case {"type": "content_block_start"} if not self._cut_text:
                self._transcript.end_paragraph()
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                self._message_text.append(text)
                self._transcript.write(text)

    def _show_block(self, block: Event, *, with_text: bool) -> None:
        match block:
            case {"type": "text", "text": str(text)} if with_text:
                self._transcript.end_paragraph()
                self._transcript.write(text)
            case {"type": "tool_use", "id": str(tool_use_id), "name": str(name)}:
                self._cut_text = ""  # What comes before a tool call is not the answer.
                self._transcript.step(tool_use_id, f"{name} {_subject(block.get('input'))}".strip())
            case {"type": "tool_result", "tool_use_id": str(tool_use_id)}:
                status: Ending = "failed" if block.get("is_error") else "done"
                self._transcript.end_step(tool_use_id, status, _text_of(block.get("content")))


def lost_conversation(result: Event) -> bool:
    return any("No conversation found" in str(error) for error in result.get("errors") or [])


def answer_in(result: Event, turn: Turn) -> str:
    """Return a result's answer, or raise. A model error can have the subtype "success"."""
    text = result.get("result") or ""
    if result.get("is_error") or result.get("subtype") != "success":
        cause = text or " ".join(map(str, result.get("errors") or [result.get("subtype")]))
        status = result.get("api_error_status")
        trouble = result.get(_TROUBLE, {})
        code = f" with status {status}" if status else ""
        raise model_refusal(
            f'Claude Code failed{code}: "{quote(cause, turn.env)}"',
            # A missing login has no status, and an empty account has that of any bad request.
            _AS_STATUS.get(trouble.get("kind"), status) if status in (None, 400) else status,
            login=_LOGIN,
            resets_at=trouble.get("resets_at"),
        )
    return final_answer(NAME, text)


def _subject(arguments: object) -> str:
    if not isinstance(arguments, dict) or not arguments:
        return ""
    named = (arguments[key] for key in _SUBJECTS if isinstance(arguments.get(key), str))
    return next(named, None) or json.dumps(arguments, ensure_ascii=False)


def _text_of(content: str | list[Event] | None) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in content)
    return content or ""
