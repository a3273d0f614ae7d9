"""The `echo` runtime, which returns the task's text as its result. It uses no AI."""

from node.config.models import NodeConfig
from node.runtimes.base import Turn


class Echo:
    def __init__(self, config: NodeConfig) -> None:
        pass

    async def run(self, turn: Turn) -> str:
        turn.output.write(turn.text)
        return turn.text
