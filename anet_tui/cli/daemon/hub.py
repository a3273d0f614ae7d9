"""`anet hub`. The hub runs inside the daemon, so starting one starts the other."""

import os
import socket
from importlib.util import find_spec
from typing import Annotated

import typer

from anet_tui.cli.accounts import admin
from anet_tui.cli.backup import restored
from anet_tui.cli.daemon.migrate import migrate
from anet_tui.cli.daemon.up_down import down, up
from anet_tui.cli.support.common import call_client, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_text
from anet_tui.cli.tui_options import Readonly
from anet_tui.client.client import Client
from anet_tui.client.direct_hub import DirectHub
from anet_tui.formatting.values import counted, duration
from anet_tui.settings import HomeConfig
from hub.protocol.errors import AnetError, Reason
from node.runtimes.catalog import install_extra

app = typer.Typer(help="Start, stop and inspect the hub.")
app.add_typer(admin.app, name="admin", no_args_is_help=True)

app.command("start", help="The same as `anet up`.")(up)
app.command("stop", help="The same as `anet down`.")(down)
app.command()(migrate)
app.command()(restored)


@app.command()
@with_client
async def status(client: Client, as_json: AsJson = False) -> None:
    """Ask this home's hub, wherever it runs, how it is."""
    health, url = await client.hub.health(), client.hub.connection.url
    if as_json:
        return print_json({"hub": url, **health})
    return print_text(
        f"{url}: anet {health['version']}, up for {duration(health['uptime'])}, "
        f"{counted(health['sessions_count'], 'node')} online"
    )


@app.command()
def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free one.")] = 3000,
    readonly: Readonly = False,
) -> None:
    """Serve the control room to browsers on this machine. Each visitor signs in."""
    if not find_spec("textual_serve"):
        raise AnetError(
            Reason.PROGRAM_MISSING,
            f"The dashboard needs anet's `dashboard` extra; {install_extra('dashboard')}.",
        )
    from anet_tui.dashboard.server import serve

    hub = call_client(_without_token)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise AnetError(
            Reason.PORT_TAKEN,
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}); "
            "choose another with --port.",
        ) from None
    print_text(f"http://127.0.0.1:{listener.getsockname()[1]}")
    note(f"Visitors sign in with their own account on {hub.url}. ctrl+c ends the dashboard.")
    serve(listener, hub, readonly)


async def _without_token(client: Client) -> DirectHub:
    await client.hub.health()
    certificate = (client.direct or HomeConfig.read(client.home)).certificate
    return DirectHub(client.hub.connection.urls, certificate=certificate)
