"""`anet hub migrate`. Like `anet backup`, it works on the home's files."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Annotated

import typer

from anet_tui.cli.support.output import note
from anet_tui.cli.support.run_async import run_interruptibly
from anet_tui.daemon.database_choice import VARIABLE, chosen_url, sqlite_file
from anet_tui.daemon.lock import hold_lock, lock_holder
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError, Reason
from hub.store.engines.database_url import require_driver
from node.home import Home


def migrate(
    to: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help=f"An empty database. With a password, set {VARIABLE} instead."
        ),
    ] = None,
) -> None:
    """Copy this home's SQLite hub to PostgreSQL, verify the copy, and use it from now on."""
    if (url := chosen_url(to)) is None:
        raise typer.BadParameter(f"Name the database with --to URL, or in {VARIABLE}.")
    require_driver()
    from hub.store.engines.hub_id import stored_hub_id
    from hub.store.engines.postgres.copy_from_sqlite import copy_hub

    home = Home.from_environment()
    source, server = sqlite_file(home), ServerConfig.read(home)
    if remote := HomeConfig.read(home).remote_hub:
        raise AnetError(Reason.WRONG_STATE, f"The hub runs at {remote}; do this on that machine.")
    if server.database_id:
        raise AnetError(
            Reason.WRONG_STATE, "This home's hub is on PostgreSQL already; `pg_dump` copies it."
        )
    if not (source.exists() and source.stat().st_size):
        raise AnetError(
            Reason.NOT_FOUND,
            f"{home.path} has no hub to copy; `anet up --database URL` starts a new one.",
        )
    if lock_holder(home):
        raise AnetError(
            Reason.DAEMON_RUNNING,
            "The hub is running, and a copy would miss what it writes next; "
            "stop it with `anet down --drain` first.",
        )

    async def move() -> int:
        # After ctrl+c, the driver would log the COPY that it was made to abandon.
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)
        with hold_lock(home), _progress_bar() as progress:
            rows = await copy_hub(source, url, progress)
            hub_id = await stored_hub_id(source)
            server.model_copy(update={"database": url.whole, "database_id": hub_id}).write(home)
        return rows

    rows = run_interruptibly(move)
    note(f"Copied and verified {rows:,} rows; `anet up` now starts the hub on {url}.")
    note(f"{source} is unchanged, and no longer used.")


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console = Console(stderr=True)
    stages: dict[str, TaskID] = {}
    with Progress(console=console, disable=not console.is_terminal) as bars:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=total)
            bars.update(stages[stage], completed=done)

        yield show
