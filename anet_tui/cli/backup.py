"""`anet backup` and `anet restore`. Unlike other commands, they work on the home's files."""

import time
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.backup.archive import Archive
from anet_tui.backup.taking import back_up
from anet_tui.cli.common import Yes
from anet_tui.cli.output import note, print_text
from anet_tui.cli.prompts import confirm
from anet_tui.format import counted, local_time
from anet_tui.settings import HomeConfig, ServerConfig
from node.home import Home


def backup(
    file: Annotated[str, typer.Argument(help="A new file, or a folder to make one in.")],
) -> None:
    """Copy this home, running or not, into one private file."""
    home, target = Home.from_environment(), Path(file).absolute()
    if target.is_dir() or file.endswith("/"):
        target /= time.strftime("anet-%Y%m%d-%H%M%S.zip")
    remote, postgres = HomeConfig.read(home).remote_hub, ServerConfig.read(home).database
    back_up(home, target, with_hub=not (remote or postgres))
    print_text(str(target))
    note("It holds the home's keys and tokens, unencrypted, and no working directory.")
    if remote:
        note(f"The tasks are on the hub at {remote}; back that up on its own machine.")
    elif postgres:
        note("The hub's database is on PostgreSQL, and not in this file; copy it with `pg_dump`.")


def restore(
    file: Annotated[Path, typer.Argument(help="What `anet backup` wrote.")],
    unused_since: Annotated[
        bool,
        typer.Option(
            "--unused-since", help="The home has not run since the backup, so keep its queue."
        ),
    ] = False,
    yes: Yes = False,
) -> None:
    """Bring a backup back into this home. The daemon must be stopped."""
    from anet_tui.backup import restoring

    home = Home.from_environment()
    restoring.require_stopped(home)
    with Archive.open(file) as archive:
        archive.check()
        made = local_time(archive.manifest.made_at)
        if restoring.has_data(home):
            confirm(f"Replace what {home.path} holds with the backup of {made}?", yes)
        done = restoring.restore(home, archive, unused_since=unused_since)
    note(f"{home.path} is as it was at {made}; `anet up` starts it.")
    if done.replaced:
        note(f"What it held before is in {done.replaced}; delete that when all is well.")
    if done.interrupted:
        note(
            f"{counted(done.interrupted, 'queued task')} may have run since, and failed as "
            "`interrupted`; see `anet task ls --state failed`."
        )
    if archive.manifest.hub == "elsewhere":
        note("The hub's database was not in the backup, and is as you left it.")
