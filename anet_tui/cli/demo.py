"""`anet demo`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.support.output import note
from anet_tui.cli.tui import require_terminal
from anet_tui.demo.launcher import running_demo
from hub.protocol.errors import AnetError, Reason


def demo(
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the Overview as SVG, and end.")
    ] = None,
    after: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Let it run before the picture.")
    ] = 0,
) -> None:
    """Try the control room on a throw-away network of small programs. It needs no key."""
    if picture:
        return _save_picture(picture, after)
    require_terminal()
    from anet_tui.tui.app import ControlRoom
    from anet_tui.tui.terminal import run_in_terminal

    note("Starting two daemons in a temporary folder. Their agents are small programs, not AI.")
    with running_demo() as home:
        run_in_terminal(ControlRoom(home))
    return note("The demo is over, and all of it is removed. `anet` opens your own control room.")


def _save_picture(file: Path, after: float) -> None:
    from anet_tui.demo.picture import take_picture

    with running_demo() as home:
        svg = asyncio.run(take_picture(home, after))
    try:
        file.write_text(svg, "utf-8")
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED, f"{file} cannot be written ({error.strerror}); name another."
        ) from None
