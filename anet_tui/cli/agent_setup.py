"""`anet agents`."""

import dataclasses
import json
from typing import Annotated

import typer

from anet_tui.agent_setup.coding_agents import CodingAgent, known_tools
from anet_tui.agent_setup.server import WiredServer
from anet_tui.agent_setup.wire import Report, State, inspect_tool, unwire_tool, wire_tool
from anet_tui.cli.support.output import AsJson, Exit, note, print_json, print_table, print_text
from hub.protocol.errors import AnetError, Reason

app = typer.Typer(help="Give your coding agents the tools of `anet mcp`.")

Names = Annotated[
    list[str] | None, typer.Argument(metavar="TOOL", help=f"{', '.join(known_tools())}.")
]
Every = Annotated[bool, typer.Option("--all", help="Every tool that is installed.")]


@app.command()
def ls(as_json: AsJson = False) -> None:
    """Show which tools are installed and wired."""
    reports = [inspect_tool(tool) for tool in known_tools().values()]
    if as_json:
        return _print_as_json(reports)
    print_table(
        ["TOOL", "INSTALLED", "STATE", "ACTS AS", "FILE"],
        ([r.tool, "yes" if r.installed else "no", r.state, r.data_dir, r.file] for r in reports),
    )
    for report in reports:
        _explain(report)
    return None


@app.command()
def wire(names: Names = None, every: Every = False, as_json: AsJson = False) -> None:
    """Add anet to each tool's MCP servers, after a backup of its settings."""
    tools, server = _chosen(names, every), WiredServer.from_environment()
    if not tools:
        raise AnetError(
            Reason.PROGRAM_MISSING,
            f"None of {', '.join(known_tools())} is installed; name one to wire it anyway.",
        )
    _finish([wire_tool(tool, server) for tool in tools], "wired", as_json)


@app.command()
def unwire(names: Names = None, every: Every = False, as_json: AsJson = False) -> None:
    """Take out what `wire` added."""
    _finish([unwire_tool(tool) for tool in _chosen(names, every)], "unwired", as_json)


def _chosen(names: list[str] | None, every: bool) -> list[CodingAgent]:
    tools = known_tools()
    if every == bool(names):
        raise typer.BadParameter(f"Give either --all or some of {', '.join(tools)}.")
    for name in names or ():
        if name not in tools:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(tools)}.")
    return [
        tool for name, tool in tools.items() if name in (names or ()) or (every and tool.installed)
    ]


def _finish(reports: list[Report], goal: State, as_json: bool) -> None:
    if as_json:
        _print_as_json(reports)
    else:
        for report in reports:
            already = "already " if report.state == goal and not report.changed else ""
            print_text(f"{report.tool}: {already}{report.state}")
            for path in report.changed:
                print_text(f"  changed {path}")
            for path in report.backups:
                print_text(f"  backup  {path}")
            _explain(report)
        if any(report.changed for report in reports):
            note("A tool that is running sees the change once you restart it.")
    if any(report.state != goal for report in reports):
        raise typer.Exit(Exit.FAILED)


def _explain(report: Report) -> None:
    if report.message:
        note(report.message)
    if report.entry:
        print_text(report.entry.rstrip())


def _print_as_json(reports: list[Report]) -> None:
    print_json(json.loads(json.dumps(list(map(dataclasses.asdict, reports)), default=str)))
