"""Count a run's model usage, and enforce the node's caps."""

from collections.abc import Callable

from hub.protocol.errors import AnetError, Reason
from hub.protocol.reports import Usage
from node.config.models import NodeConfig


class RunMeter:
    def __init__(self, config: NodeConfig, on_cap: Callable[[AnetError], None]) -> None:
        self.usage = self.reported = Usage()
        self._config = config
        self._on_cap = on_cap
        self._model_calls = 0

    def add(self, usage: Usage, *, model_calls: int = 0) -> None:
        self.usage += usage
        self._model_calls += model_calls
        for used, setting in (
            (self._model_calls, "max_turns"),
            (self.usage.tokens, "max_tokens"),
            (self.usage.cost or 0, "max_cost"),
        ):
            if used > getattr(self._config, setting):
                self._on_cap(cap_reached(self._config, setting))


def cap_reached(config: NodeConfig, setting: str) -> AnetError:
    cap = {
        "max_turns": f"{config.max_turns:,} model calls",
        "max_tokens": f"{config.max_tokens:,} tokens",
        "max_cost": f"${config.max_cost:g}",
    }[setting]
    return AnetError(
        Reason.CAP_REACHED,
        f"The agent was stopped at this node's cap of {cap} for one run; follow it up, "
        f"or raise `{setting}` in the node's config.json.",
    )
