"""A plugin's settings, as a process takes them."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from hub.protocol.errors import AnetError, Reason
from node.config import NodeConfig
from node.runtimes.environment import agent_environment


@dataclass(frozen=True)
class Launch:
    command: list[str]
    workdir: Path
    variables: dict[str, str] = field(repr=False)

    @classmethod
    def read(cls, settings: Mapping[str, Any]) -> Self:
        pairs = [word.partition("=") for word in _words(settings.get("env"), "The variables")]
        if not all(name.isidentifier() and equals for name, equals, _ in pairs):
            raise AnetError(Reason.INVALID_INPUT, "Write each variable as NAME=VALUE.")
        command = _words(settings.get("command"), "The command")
        workdir = Path(os.path.expanduser(str(settings.get("workdir") or "~")))  # noqa: PTH111
        if not command:
            raise AnetError(Reason.INVALID_INPUT, "The plugin's command is missing; give one.")
        if not workdir.is_absolute():
            raise AnetError(Reason.INVALID_INPUT, "Give the plugin's folder as a full path.")
        return cls(command, workdir, {name: value for name, _, value in pairs})

    @property
    def id(self) -> str:
        return hashlib.sha256(ascii((self.command, str(self.workdir))).encode()).hexdigest()[:16]

    def environment(self) -> dict[str, str]:
        """What any command would inherit as an agent, and the variables that were named."""
        plain = NodeConfig(runtime="command", workdir=self.workdir)
        return agent_environment(plain) | self.variables

    def check(self) -> None:
        program = self.command[0]
        if not self.workdir.is_dir():
            raise AnetError(
                Reason.BAD_CONFIG,
                f"The plugin's folder {self.workdir} is not there; restore it, or name another.",
            )
        found = self.workdir / program if os.sep in program else program
        if not shutil.which(found, path=self.environment().get("PATH")):
            raise AnetError(
                Reason.PROGRAM_MISSING,
                f"{program} was not found, or is not executable; install it, or give its path.",
            )


def _words(text: object, what: str) -> list[str]:
    try:
        if "\0" in str(text):
            raise ValueError("a NUL character")
        return shlex.split(str(text or ""))
    except ValueError as error:
        raise AnetError(
            Reason.INVALID_INPUT, f"{what} cannot be read ({error}); write it as for a shell."
        ) from None
