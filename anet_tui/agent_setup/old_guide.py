"""Removes the usage guide that an earlier anet wrote into coding agents' instruction files.

Nodes load those files too. `anet mcp` now gives the guide directly to its clients.
"""

import contextlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from anet_tui.agent_setup.dotfile import Dotfile, Flaw, line_ending, opened
from hub.protocol.errors import AnetError
from node.config.folder import NodeFolder
from node.home import Home

_BEGIN = "<!-- anet:begin (`anet agents wire` rewrites this part) -->"
_END = "<!-- anet:end -->"
_BLOCK = re.compile(rf"^{re.escape(_BEGIN)}.*?^{re.escape(_END)}(\r?\n)?", re.DOTALL | re.MULTILINE)

_SKILL_HEADER = """\
---
name: anet
description: Hand work to other AI agents through the anet MCP tools, answer work sent to you, \
and judge what a result proves. Use before calling an anet tool.
---
"""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OldGuide:
    path: Path
    header: str = ""
    """Starts a file that holds nothing but the guide."""

    def remove_from(self, file: Dotfile) -> tuple[bool, Path | None]:
        """Remove the guide from the file. Return whether the file changed, and its backup."""
        if not (found := _find(file.text)):
            return False, None
        before, after = file.text[: found.start()], file.text[found.end() :]
        newline = line_ending(file.text)
        if not after or before.endswith(newline * 2):
            before = before.removesuffix(newline)
        was_there = any(_BEGIN.encode() not in backup.read_bytes() for backup in file.backups())
        if before + after not in ("", self.header) or was_there or file.path.is_symlink():
            return True, file.write(before + after)
        file.remove()
        if self.header:
            with contextlib.suppress(OSError):  # Something else is in the skill's folder.
                self.path.parent.rmdir()
        return True, None


def old_guides(env: Mapping[str, str]) -> dict[str, OldGuide]:
    """Return the guide's location for each tool, given the tools' environment variables."""
    home = Path(env.get("HOME") or Path.home())

    def folder(variable: str, default: str) -> Path:
        return Path(env.get(variable) or home / default).expanduser().absolute()

    skill = folder("CLAUDE_CONFIG_DIR", ".claude") / "skills" / "anet" / "SKILL.md"
    return {
        "claude": OldGuide(skill, _SKILL_HEADER),
        "codex": OldGuide(folder("CODEX_HOME", ".codex") / "AGENTS.md"),
        "opencode": OldGuide(folder("XDG_CONFIG_HOME", ".config") / "opencode" / "AGENTS.md"),
        "hermes": OldGuide(folder("HERMES_HOME", ".hermes") / "SOUL.md"),
    }


def remove_old_guides(home: Home) -> None:
    """Remove all old guides. The daemon calls this at startup, so users need not wire again."""
    for guide in {guide for env in _environments(home) for guide in old_guides(env).values()}:
        try:
            if not (guide.path.is_file() and _BEGIN.encode() in guide.path.read_bytes()):
                continue
        except OSError:
            continue
        try:
            with opened(guide.path) as file:
                guide.remove_from(file)
            log.info("Removed anet's guide from %s; `anet mcp` gives it itself", guide.path)
        except AnetError as error:
            log.warning("Nodes still load anet's guide, since %s", error)


def _environments(home: Home) -> Iterator[Mapping[str, str]]:
    """Yield each environment that the home's agents run in."""
    yield os.environ
    for folder in NodeFolder.all_in(home):
        with contextlib.suppress(AnetError):  # The node reports that itself.
            if own := folder.config().variables:
                yield {**os.environ, **own}


def _find(text: str) -> re.Match[str] | None:
    if _BEGIN not in text:
        return None
    found = _BLOCK.search(text)
    if not found or (text.count(_BEGIN), text.count(_END)) != (1, 1):
        raise Flaw("has anet:begin and anet:end markers that are not one pair; delete anet's part")
    return found
