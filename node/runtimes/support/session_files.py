"""Find the session files that agent programs keep. anet never deletes them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder
from node.config.models import NodeConfig
from node.control.models import AgentFiles
from node.runtimes.support.environment import agent_environment


class SessionFolder(NamedTuple):
    variable: str
    default: str
    """Under HOME, unless `variable` names another folder."""
    inside: str = ""
    transcript: str = ""
    """A glob with `{id}` in it, if each conversation has a file of its own."""

    def folder(self, env: Mapping[str, str]) -> Path:
        return Path(env.get(self.variable) or Path(env.get("HOME", "/"), self.default), self.inside)

    def find(self, agent: str, agent_id: str, env: Mapping[str, str]) -> Path:
        """Find a conversation's file, or raise."""
        home = self.folder(env)
        if _UUID.fullmatch(agent_id.lower()):
            for file in home.glob(self.transcript.format(id=agent_id.lower())):
                return file
        missing = f"{agent} has no conversation {agent_id[:80]!r} in {home}"
        raise AnetError(Reason.NOT_FOUND, f"{missing}; `/status` in {agent} shows its id.")


CLAUDE = SessionFolder("CLAUDE_CONFIG_DIR", ".claude", transcript="projects/*/{id}.jsonl")
CODEX = SessionFolder("CODEX_HOME", ".codex", transcript="sessions/*/*/*/rollout-*-{id}.jsonl*")
_PLACES = {
    "claude": CLAUDE,
    "codex": CODEX,
    "opencode": SessionFolder("XDG_DATA_HOME", ".local/share", "opencode"),
    "gemini": SessionFolder("GEMINI_CLI_HOME", "", ".gemini"),
    "grok": SessionFolder("GROK_HOME", ".grok"),
}
_REMOTE = ("a2a", "agent-url")
"""Their agent is on another machine."""
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def agent_files(node: NodeFolder, agent_ids: Iterable[str]) -> list[AgentFiles]:
    """Find the agent program's own files for the conversations with these ids."""
    try:
        config = node.config()
    except AnetError:
        return [AgentFiles(node=node.alias, folder=None)]
    if config.runtime in _REMOTE:
        return []
    if (place := _place_of(config)) is None:
        return [AgentFiles(node=node.alias, folder=None)]
    folder, ids = place.folder(agent_environment(config)), set(agent_ids)
    found = folder.glob(place.transcript.format(id="*")) if place.transcript else ()
    files = sorted(str(file) for file in found if ids.intersection(_UUID.findall(file.name)))
    return [AgentFiles(node=node.alias, folder=str(folder), transcripts=files)]


def _place_of(config: NodeConfig) -> SessionFolder | None:
    """Find the session folder by the first word of the runtime, program or output format."""
    program = Path(config.command[0]).name if config.command else ""
    names = (config.runtime, program, config.cli.output if config.cli else "")
    return next(filter(None, (_PLACES.get(name.partition("-")[0]) for name in names)), None)
