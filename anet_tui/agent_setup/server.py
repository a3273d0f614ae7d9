"""The MCP server that a coding agent starts: the `anet` program and the identity it uses."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from node.config.selection import named_identity
from node.home import Home
from node.runtimes.support.wired_server import WIRED_SERVER

NAME = WIRED_SERVER


@dataclass(frozen=True)
class WiredServer:
    program: Path
    data_dir: Path

    @classmethod
    def from_environment(cls) -> "WiredServer":
        home = Home.from_environment()
        return cls(this_program(), (named_identity(home) or home).path)

    @property
    def ours(self) -> bool:
        """Whether it starts this program, or an `anet` that has since been moved or removed."""
        if os.path.exists(self.program):  # noqa: PTH110 (Path's own raises on a closed folder)
            return self.program.samefile(this_program())
        return self.program.name == NAME


def this_program() -> Path:
    # Not resolved: an installer's link outlives the versioned folder that it points into.
    return Path(sys.argv[0]).absolute()
