"""`anet tui` with options."""

from typing import Annotated

import typer

from anet_tui.cli import tui as plain

Readonly = Annotated[
    bool, typer.Option("--readonly", help="Offer nothing that changes anything, as for a wall.")
]


def tui(
    hub: Annotated[
        str | None, typer.Option(metavar="URL", help="Sign in to a hub elsewhere, with no daemon.")
    ] = None,
    fingerprint: Annotated[
        str | None, typer.Option(help="Of that hub's self-signed certificate.")
    ] = None,
    plain_http: Annotated[
        bool, typer.Option("--plain-http", help="Accept that your password travels in the clear.")
    ] = False,
    readonly: Readonly = False,
) -> None:
    """Open the control room, starting a daemon if none is running."""
    if hub is None and (fingerprint or plain_http):
        raise typer.BadParameter("--fingerprint and --plain-http go with --hub URL.")
    if hub is None:
        return plain.tui(readonly)
    plain.require_terminal()
    from anet_tui.tui.remote import open_remote

    return open_remote(hub, fingerprint, plain_http, readonly)
