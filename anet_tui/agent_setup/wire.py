"""Adds, removes and inspects anet's entry in one coding agent's settings."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from anet_tui.agent_setup.coding_agents import CodingAgent
from anet_tui.agent_setup.dotfile import Dotfile, Flaw, opened
from anet_tui.agent_setup.formats import Table, Uneditable
from anet_tui.agent_setup.old_guide import old_guides
from anet_tui.agent_setup.server import NAME, WiredServer
from hub.protocol.errors import AnetError

State = Literal["wired", "unwired", "stale", "conflict", "manual", "failed"]


@dataclass
class Report:
    tool: str
    installed: bool
    file: Path
    state: State = "unwired"
    data_dir: Path | None = None
    changed: list[Path] = field(default_factory=list)
    backups: list[Path] = field(default_factory=list)
    message: str | None = None
    entry: str | None = None
    """What to add by hand."""

    def record(self, path: Path, backup: Path | None) -> None:
        self.changed.append(path)
        if backup:
            self.backups.append(backup)


class _Conflict(Exception):
    pass


def inspect_tool(tool: CodingAgent) -> Report:
    with _reporting(tool) as report, opened(report.file) as file:
        if server := tool.server_in(_own_entry(tool, file)):
            report.state = "wired" if server.program.exists() else "stale"
            report.data_dir = server.data_dir
        else:
            try:
                tool.format.store(file.text, tool.section, {"command": NAME})
            except Uneditable as flaw:
                report.state = "manual"
                report.message = f"{file.path} {flaw}; `wire` prints the entry to add by hand."
    return report


def wire_tool(tool: CodingAgent, server: WiredServer) -> Report:
    with _reporting(tool) as report:
        with opened(report.file) as file:
            existing = _own_entry(tool, file)
            entry = tool.entry(server, existing)
            try:
                if entry != existing:
                    text = tool.format.store(file.text, tool.section, entry)
                    report.record(file.path, file.write(text))
            except Uneditable as flaw:
                report.state = "manual"
                report.message = f"{file.path} {flaw}, so it is unchanged; add this entry by hand."
                # Not `entry`: the user may have put a key into that.
                report.entry = tool.format.render({tool.section: {NAME: tool.entry(server)}})
                return report
        report.state, report.data_dir = "wired", server.data_dir
        _remove_old_guide(tool, report)
    return report


def unwire_tool(tool: CodingAgent) -> Report:
    with _reporting(tool) as report:
        with opened(report.file) as file:
            try:
                if entry := _own_entry(tool, file):
                    report.record(file.path, _remove_entry(tool, file, entry))
            except Uneditable as flaw:
                report.state = "manual"
                report.message = (
                    f"{file.path} {flaw}, so it is unchanged; delete {tool.section}.{NAME} by hand."
                )
        _remove_old_guide(tool, report)
    return report


def _remove_old_guide(tool: CodingAgent, report: Report) -> None:
    if guide := old_guides(os.environ).get(tool.name):
        with opened(guide.path) as file:
            changed, backup = guide.remove_from(file)
            if changed:
                report.record(file.path, backup)


def _remove_entry(tool: CodingAgent, file: Dotfile, entry: Table) -> Path | None:
    original = _before_wiring(tool, file)
    if original is not None:
        with contextlib.suppress(Uneditable):
            if tool.format.store(original, tool.section, entry) == file.text:
                return file.write(original)  # Nothing else has changed, so its spacing returns too.
    had_section = tool.section in tool.format.load(original or "")
    text = tool.format.store(file.text, tool.section, None, prune=not had_section)
    if original is None and text.strip() in ("", "{}") and not file.path.is_symlink():
        backup = file.back_up()
        file.remove()
        return backup
    return file.write(text)


def _before_wiring(tool: CodingAgent, file: Dotfile) -> str | None:
    for backup in file.backups():
        with contextlib.suppress(Flaw, OSError):
            text = Dotfile(backup).text
            if tool.format.entry(text, tool.section) is None:
                return text
    return None


def _own_entry(tool: CodingAgent, file: Dotfile) -> Table | None:
    entry: Table | None = tool.format.entry(file.text, tool.section)
    if entry is not None and not ((server := tool.server_in(entry)) and server.ours):
        raise _Conflict
    return entry


def _file_with_entry(tool: CodingAgent) -> Path:
    for path in tool.other_files:
        with opened(path) as file:
            if tool.format.entry(file.text, tool.section) is not None:
                return path
    return tool.file


@contextlib.contextmanager
def _reporting(tool: CodingAgent) -> Iterator[Report]:
    """Yield a report and record errors in it, so that one tool's failure does not stop the rest."""
    report = Report(tool.name, tool.installed, tool.file)
    with contextlib.suppress(AnetError):  # A broken neighbour is for the tool to complain of.
        report.file = _file_with_entry(tool)
    try:
        yield report
    except _Conflict:
        report.state = "conflict"
        report.message = (
            f"{report.file} has an entry {tool.section}.{NAME} that this anet did not write; "
            "rename or delete it there."
        )
    except AnetError as error:
        report.state, report.message = "failed", error.message
