"""`anet project` and `anet node import`: the nodes that a project's files describe."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.support.common import Yes, call_client
from anet_tui.cli.support.output import Exit, note
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.daemon.launcher import start_daemon
from anet_tui.formatting.advice import with_advice
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from hub.protocol.base import name_key
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import NodeAction
from node.home import Home
from node.project.aginx import AgentFile
from node.project.locations import importable_files, is_agent_file, node_files, project_of
from node.project.plan import ImportPlan, imported_from, plan_import

app = typer.Typer(help="Start and stop the nodes of a project's .anet/nodes.")

Project = Annotated[Path, typer.Argument(help="The project's folder.")]
Only = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Just these nodes.")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="A,B", help="All but these nodes.")]
SkipPermissions = Annotated[
    bool, typer.Option("--skip-permissions", help="Honour a file's dangerouslySkipPermissions.")
]


class _Failures:
    """Collects errors per file, so that one node's failure does not stop the others."""

    def __init__(self) -> None:
        self.files: set[Path] = set()

    @contextlib.contextmanager
    def of(self, file: Path) -> Iterator[None]:
        try:
            yield
        except AnetError as error:
            note(f"anet: {file.parent.name}: {with_advice(error)} [{error.reason}]")
            self.files.add(file)

    def exit(self) -> None:
        raise typer.Exit(Exit.FAILED if self.files else Exit.DONE)


def import_nodes(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Folders to scan, or files; by default, here.")
    ] = None,
    skip_permissions: SkipPermissions = False,
    yes: Yes = False,
) -> None:
    """Make or update nodes from aginx.toml files, and CommHub's .anet/nodes."""
    home, failures = Home.from_environment(), _Failures()
    found = (file for path in paths or [Path()] for file in importable_files(home, path))
    files = list(dict.fromkeys(found))
    for plan in _import(home, files, skip_permissions, yes, failures):
        note(f"{plan.alias} is {'imported' if plan.changes else 'unchanged'}.")
    failures.exit()


@app.command()
def up(
    project: Project = Path(),
    only: Only = None,
    exclude: Exclude = None,
    skip_permissions: SkipPermissions = False,
    yes: Yes = False,
) -> None:
    """Import what is new or changed, and start the project's nodes."""
    _bring_up("start", project, only, exclude, skip_permissions, yes)


@app.command()
def restart(
    project: Project = Path(),
    only: Only = None,
    exclude: Exclude = None,
    skip_permissions: SkipPermissions = False,
    yes: Yes = False,
) -> None:
    """The same as `up`, but nodes that run already are restarted."""
    _bring_up("restart", project, only, exclude, skip_permissions, yes)


@app.command()
def down(project: Project = Path(), only: Only = None, exclude: Exclude = None) -> None:
    """Stop the nodes that were imported from the project, even if their files are gone."""
    home, failures, path = Home.from_environment(), _Failures(), project.resolve()
    imported = imported_from(home)
    files = [file for file in imported if path in (project_of(file), file.parent, file)]
    if not files:
        raise AnetError(Reason.NOT_FOUND, f"No node came from {path}; run this in the project.")
    for file in _chosen(home, files, only, exclude):
        with failures.of(file):
            _control(imported[file].identity().aid, "stop")
            note(f"{imported[file].alias} is stopped.")
    failures.exit()


def _bring_up(
    action: NodeAction,
    project: Path,
    only: list[str] | None,
    exclude: list[str] | None,
    skip_permissions: bool,
    yes: bool,
) -> None:
    home, failures = Home.from_environment(), _Failures()
    files = _chosen(home, node_files(home, project), only, exclude)
    for plan in _import(home, files, skip_permissions, yes, failures):
        with failures.of(plan.request.approval.source):
            if plan.request.aid:  # A new one has just started, and a changed one restarted.
                _control(plan.request.aid, "start" if plan.changes else action)
            note(f"{plan.alias} is up.")
    failures.exit()


def _import(
    home: Home, files: list[Path], skip_permissions: bool, yes: bool, failures: _Failures
) -> list[ImportPlan]:
    """Show the import plans, confirm, and apply exactly those. The files are not read again."""
    plans, imported = list[ImportPlan](), imported_from(home)
    firsts: dict[str, Path] = {}
    for file in files:
        with failures.of(file):
            if is_agent_file(file):
                name = AgentFile.read(file).id
                if (first := firsts.setdefault(name_key(name), file)) != file:
                    note(f"{file} is passed over, since {first} has the id {name!r} too.")
                    continue
            plans.append(plan_import(home, file, imported, skip_permissions, files))
    for plan in plans:
        _show(plan)
    if changed := [plan for plan in plans if plan.changes]:
        restarts = " Changed ones restart." if any(plan.request.aid for plan in changed) else ""
        confirm_as_operator(f"Run {counted(len(changed), 'node')} as shown?{restarts}", yes)
    if plans and start_daemon(home, persistent=True):
        note("anet is up; `anet down` stops it.")
    for plan in changed:
        with failures.of(plan.request.approval.source):
            _apply(plan)
    return [plan for plan in plans if plan.request.approval.source not in failures.files]


def _show(plan: ImportPlan) -> None:
    if plan.changes:
        state = "changed" if plan.request.aid else "new"
        note(f"{plan.alias} is {state} in {plan.request.approval.source}:")
        for change in plan.changes:
            note(f"  {change}")
    if plan.left_out:
        note(" ".join(f"{plan.alias}: not carried over: {', '.join(plan.left_out)}.".split()))
    for remark in plan.notes:
        note(safe_line(f"{plan.alias}: {remark}."))
    for flag in plan.skipping_flags:
        note(
            f"{plan.alias}: WARNING: {flag} skips permissions, so the program acts without asking."
        )
    if plan.asks_to_skip_permissions:
        note(
            f"{plan.alias}: flags.dangerouslySkipPermissions is not carried over, so it asks "
            "before using a tool; --skip-permissions allows it."
        )


def _apply(plan: ImportPlan) -> None:
    call_client(lambda client: client.daemon.import_node(plan.request))


def _control(aid: str, action: NodeAction) -> None:
    call_client(lambda client: client.daemon.control_node(aid, action))


def _chosen(
    home: Home, files: list[Path], only: list[str] | None, exclude: list[str] | None
) -> list[Path]:
    """Filter the files by `only` and `exclude`, matching a node's folder name or its alias."""
    imported = imported_from(home)

    def named(options: list[str]) -> set[Path]:
        found = set()
        for name in filter(None, map(str.strip, ",".join(options).split(","))):
            matches = {file for file in files if name_key(name) == name_key(file.parent.name)} or {
                f for f in files if f in imported and name_key(name) == name_key(imported[f].alias)
            }
            if not matches:
                raise AnetError(
                    Reason.NODE_NOT_FOUND,
                    f"The project has no node {name!r}; "
                    f"choose from {', '.join(file.parent.name for file in files)}.",
                )
            found |= matches
        return found

    return sorted((named(only) if only else set(files)) - named(exclude or []))
