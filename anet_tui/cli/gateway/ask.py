"""`anet ask`: curl for agents. It needs no daemon."""

import os
import socket
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.support.output import AsJson, note, print_json, print_piece, print_table
from anet_tui.cli.support.prompts import ask_secret
from anet_tui.cli.support.run_async import run_interruptibly
from anet_tui.cli.tasks.send import Words, read_text
from anet_tui.formatting.safe_text import safe_line
from hub.protocol.agent_url.address import SECRET_VARIABLE, TOKEN_VARIABLE, AgentAddress
from hub.protocol.errors import AnetError, Reason
from node.gateway.client.keyring import Keyring, Known
from node.gateway.client.remote import Remote
from node.gateway.client.returned_files import save_files
from node.home import Home
from node.local_address import is_loopback

_token_option = partial(typer.Option, rich_help_panel="Tokens")


def ask(
    url: Annotated[str, typer.Argument(metavar="URL", help="An agent:// address.")],
    words: Words = None,
    session: Annotated[
        str | None,
        typer.Option("--session", "-s", metavar="ID", help="Continue that conversation."),
    ] = None,
    cwd: Annotated[
        str | None, typer.Option("--cwd", "-c", help="A folder in the agent's working directory.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save its files there.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the agents there.")] = False,
    bind: Annotated[
        str | None, _token_option(metavar="CODE", help="Pair with a code from `anet pair`.")
    ] = None,
    device_name: Annotated[str | None, _token_option(help="By default, the host name.")] = None,
    login: Annotated[bool, _token_option("--login", help="Ask for a token and store it.")] = False,
    logout: Annotated[bool, _token_option("--logout", help="Forget its token and key.")] = False,
    token_file: Annotated[
        typer.FileText | None,
        _token_option(
            encoding="utf-8-sig",
            errors="replace",
            help=f"In place of {TOKEN_VARIABLE}, or the stored one.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send a message to the agent at an address, and stream its answer."""
    address, keyring = AgentAddress.parse(url), Keyring(Home.from_environment())
    if logout:
        return note("It is forgotten." if keyring.forget(address) else "Nothing is stored for it.")
    known = keyring.lookup(address)
    given = (token_file.read() if token_file else os.environ.get(TOKEN_VARIABLE, "")).strip()
    token = given or (ask_secret("Token").strip() if login else known.token)
    if out:
        _make_folder(out)
    message = None if listing or ((bind or login) and not words) else read_text(words)

    async def visit() -> None:
        async with Remote.open(address, known.key_id, os.environ.get(SECRET_VARIABLE)) as remote:
            _warn_if_exposed(address, remote, pinned=bool(known.key_id), pins=bool(bind or login))
            await remote.sign_in(None if bind else token)
            kept = await remote.bind(bind, device_name or socket.gethostname()) if bind else token
            if bind or login:
                keyring.keep(address, Known(token=kept, key_id=remote.key_id))
                replaced = " in place of the earlier one" * (known.token not in (None, kept))
                note(f"{'Paired' if bind else 'Signed in'}; the token is stored{replaced}.")
            if listing:
                await _list(remote, as_json)
            elif message is not None:
                await _prompt(remote, message, session, cwd, out, as_json)

    return run_interruptibly(visit)


def _warn_if_exposed(address: AgentAddress, remote: Remote, pinned: bool, pins: bool) -> None:
    if is_loopback(address.relay.host if address.relay else address.host) or pinned:
        return
    if remote.key_id is None:
        note("This gateway cannot encrypt, so whoever is on the way can read everything.")
    elif pins:
        note(f"Its key is pinned from now on: {remote.key_id}")
    else:
        note("Nothing proves whose gateway this is; use the whole address, with its #key.")


async def _list(remote: Remote, as_json: bool) -> None:
    agents = await remote.agents()
    if as_json:
        print_json([agent.model_dump() for agent in agents])
    else:
        rows = ([agent.id, agent.agent_type, agent.description] for agent in agents)
        print_table(["AGENT", "TYPE", "DESCRIPTION"], rows)


async def _prompt(
    remote: Remote,
    message: str,
    session: str | None,
    cwd: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    last, told = "\n", False

    def show(text: str) -> None:
        nonlocal last
        if not as_json:
            print_piece(last := text)

    def held() -> None:
        nonlocal told
        if not told:
            note("It waits for the agent's owner to approve it; Ctrl-C withdraws it.")
        told = True

    try:
        answer = await remote.prompt(message, show, held, session, cwd)
    finally:
        if sys.stdout.isatty() and not last.endswith("\n"):
            print_piece("\n")
    if as_json:
        print_json(answer.model_dump(mode="json", by_alias=True))
    elif answer.session_id and not session and sys.stderr.isatty():
        note(safe_line(f"Continue with --session {answer.session_id}"))
    if answer.files and (out or not as_json):
        for path in save_files(answer.files, out or _fresh_folder()):
            note(f"Saved {path}")


def _make_folder(out: Path) -> None:
    """Create the folder and check it is writable. Call it first: files are sent only once."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"No files can be saved in {out} ({error.strerror}); give --out another folder.",
        ) from None


def _fresh_folder() -> Path:
    """Create a folder for received files. In the current one, they could act as settings files."""
    try:
        return Path(tempfile.mkdtemp(prefix="anet-files-", dir="."))
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED, f"Its files cannot be saved here ({error.strerror}); use --out."
        ) from None
