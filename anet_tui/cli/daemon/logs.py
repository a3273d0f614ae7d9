"""`anet logs`. Files on this machine are read directly, so that it works when nothing runs."""

import contextlib
import os
import time
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from anet_tui.cli.support.common import call_client
from anet_tui.cli.support.output import AsJson, print_json, print_piece
from hub.protocol.base import name_key
from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder
from node.home import Home
from node.logs import tail


def logs(
    node: Annotated[str | None, typer.Argument(help="Without it, the daemon's own log.")] = None,
    lines: Annotated[int, typer.Option("--lines", "-n", min=1, max=100_000)] = 100,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the end of the daemon's log, or a node's."""
    if follow and as_json:
        raise typer.BadParameter("--follow and --json do not go together.")
    home = Home.from_environment()
    here = {name_key(folder.alias): folder.log_file for folder in NodeFolder.all_in(home)}
    file = here.get(name_key(node)) if node else home.log_file
    text = (
        tail(file, lines)
        if file
        else call_client(lambda client: client.node_logs(node or "", lines))
    )
    if as_json:
        print_json(text.splitlines())
    else:
        print_piece(text)
    if follow and file is None:
        raise AnetError(
            Reason.INVALID_INPUT, f"The log of {node} can be followed only on its own machine."
        )
    if follow and file:
        _follow(file)


def _follow(path: Path) -> NoReturn:
    position = path.stat().st_size if path.exists() else 0
    while True:
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            rotated = os.fstat(file.fileno()).st_size < position
            file.seek(0 if rotated else position)
            print_piece(file.read().decode(errors="replace"))
            position = file.tell()
        time.sleep(0.2)
