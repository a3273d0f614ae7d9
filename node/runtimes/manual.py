"""No runtime: tasks wait until a person, or an agent through `anet mcp`, answers them."""

from hub.protocol.errors import AnetError, Reason
from node.config.models import NodeConfig
from node.runtimes.base import Turn


class Manual:
    def __init__(self, config: NodeConfig) -> None:
        pass

    async def run(self, turn: Turn) -> str:
        """Fail the run. This is reached only if the node has just changed to `manual`."""
        raise AnetError(
            Reason.INTERRUPTED, "The node has no runtime now; retry, and answer by hand."
        )
