"""Count a `claude` process's usage: tokens as it runs, and cost once it is reported."""

from hub.protocol.reports import Usage
from node.runtimes.base import Meter
from node.runtimes.claude.events import Event

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_TOTAL_INPUT = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")


class UsageTally:
    def __init__(self, meter: Meter, *, priced: bool) -> None:
        self._meter = meter
        self._priced = priced
        self._calls: dict[str, Usage] = {}
        self._streaming = ""
        self._counted = Usage()
        self._unreported = Usage()

    def note(self, event: Event) -> None:
        match event:
            case {"event": {"type": "message_start", "message": {"id": str(call)} as message}}:
                self._streaming = call
                self._count(call, message)
            case {"event": {"type": "message_delta", "delta": dict(delta)} as piece}:
                # Reported now, the call that ends the turn could trip a cap and lose the answer.
                self._count(self._streaming, piece, hold=delta.get("stop_reason") == "end_turn")
            # A subagent's calls are not streamed. An error is dressed as a message, but is no call.
            case {"type": "assistant", "message": {"id": str(call)} as message}:
                if call not in self._calls and not event.get("error"):
                    self._count(call, message)

    def settle(self, result: Event) -> None:
        """Report the remaining usage, including calls with no events, such as compaction."""
        models = result.get("model_usage_since_last_result", {}).values()
        known = self._priced and all(model.get("costBasis") != "unknown" for model in models)
        total = Usage(
            input_tokens=sum(model.get(name, 0) for model in models for name in _TOTAL_INPUT),
            output_tokens=sum(model.get("outputTokens", 0) for model in models),
        )
        cost = sum(model["costUSD"] for model in models) if models and known else None
        self._meter.add(self._unreported + _beyond(total, self._counted) + Usage(cost=cost))

    def _count(self, call: str, report: Event, *, hold: bool = False) -> None:
        figures = report.get("usage") or {}
        total = Usage(
            input_tokens=sum(figures.get(name) or 0 for name in _INPUT),
            output_tokens=figures.get("output_tokens") or 0,
        )
        is_new = call not in self._calls
        more = _beyond(total, self._calls.setdefault(call, Usage()))
        self._calls[call] += more
        self._counted += more
        self._unreported += more
        if not hold:
            self._meter.add(self._unreported, model_calls=int(is_new))
            self._unreported = Usage()


def _beyond(total: Usage, counted: Usage) -> Usage:
    return Usage(
        input_tokens=max(total.input_tokens - counted.input_tokens, 0),
        output_tokens=max(total.output_tokens - counted.output_tokens, 0),
    )
