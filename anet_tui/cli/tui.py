"""`anet tui`, and bare `anet`. Its options are in `tui_options`, so that this needs no Typer."""

import os

from hub.protocol.errors import AnetError, Reason


def require_terminal() -> None:
    if not all(map(os.isatty, (0, 2))):  # Textual reads stdin and draws on stderr.
        raise AnetError(
            Reason.TTY_REQUIRED,
            "The control room needs a terminal; open it in one (`ssh -t` on another machine), "
            "or see `anet --help` for the commands that scripts can use.",
        )


def tui(readonly: bool = False) -> None:
    require_terminal()
    if "ANET_HUB" in os.environ:
        from anet_tui.tui.remote import open_remote

        return open_remote(None, readonly=readonly)
    from anet_tui.tui.app import ControlRoom
    from anet_tui.tui.input.access import Access
    from anet_tui.tui.terminal import run_in_terminal
    from node.home import Home

    return run_in_terminal(ControlRoom(Home.from_environment(), Access(readonly=readonly)))
