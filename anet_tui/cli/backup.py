"""`anet backup`, `anet restore` and `anet hub restored`. They access stored data directly."""

import asyncio
import time
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.backup.archive import Archive
from anet_tui.backup.create import back_up
from anet_tui.cli.support.common import Yes
from anet_tui.cli.support.output import note, print_text
from anet_tui.cli.support.prompts import confirm
from anet_tui.daemon.database_choice import VARIABLE, chosen_url
from anet_tui.formatting.values import counted, local_time
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError, Reason
from node.home import Home

_MOST_PATHS = 10
_VALID_AGAIN = "These are valid. Revoke again any that you had revoked after the backup:"


def backup(
    file: Annotated[str, typer.Argument(help="A new file, or a folder to make one in.")],
) -> None:
    """Copy this home, running or not, into one private file."""
    home, target = Home.from_environment(), Path(file).absolute()
    if target.is_dir() or file.endswith("/"):
        target /= time.strftime("anet-%Y%m%d-%H%M%S.zip")
    remote, postgres = HomeConfig.read(home).remote_hub, ServerConfig.read(home).database
    left_out = back_up(home, target, with_hub=not (remote or postgres))
    print_text(str(target))
    note("It holds the home's keys and tokens, unencrypted, and no working directory.")
    _note_list(
        "Skipped among agents' files, as links, pipes or unreadable:",
        [str(path) for path in left_out[:_MOST_PATHS]]
        + [f"and {len(left_out) - _MOST_PATHS:,} more"] * (len(left_out) > _MOST_PATHS),
    )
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
    from anet_tui.backup.restore import has_data, require_stopped, restore_home

    home = Home.from_environment()
    require_stopped(home)
    with Archive.open(file) as archive:
        archive.check()
        made = local_time(archive.manifest.made_at)
        if has_data(home):
            confirm(f"Replace what {home.path} holds with the backup of {made}?", yes)
        done = restore_home(home, archive, unused_since=unused_since)
    note(f"{home.path} is as it was at {made}; `anet up` starts it.")
    if done.replaced:
        note(f"What it held before is in {done.replaced}; delete that when all is well.")
    found = done.findings
    _note_interrupted(found.interrupted)
    if found.held_back:
        note(f"{counted(found.held_back, 'chat message')} may have run since; each chat is told.")
    _note_list("These were taken away after the backup, and stay so:", found.revoked)
    _note_list("These settings had changed, and are the backup's again:", found.reverted)
    _note_list(_VALID_AGAIN, found.unchecked)
    if archive.manifest.hub == "elsewhere":
        note("The hub's database was not in the backup, and is as you left it.")


def restored(
    unused_since: Annotated[
        bool,
        typer.Option(
            "--unused-since", help="No hub has run since the copy was made, so keep its queue."
        ),
    ] = False,
) -> None:
    """Prepare a PostgreSQL database that came from a copy, before any hub starts on it."""
    from hub.services.restore.restored_hub import prepare_restored
    from hub.store.engines.hub_id import require_unused_hub

    url = chosen_url(None) or ServerConfig.read(Home.from_environment()).database_url
    if url is None:
        raise AnetError(
            Reason.WRONG_STATE,
            f"This home has no PostgreSQL database; name one in {VARIABLE}, or for SQLite use "
            "`anet restore`.",
        )
    asyncio.run(require_unused_hub(url))
    done = asyncio.run(prepare_restored(url, keep_queue=unused_since))
    note(f"{url} is ready; `anet up` starts a hub on it.")
    note_restored_hub(done.interrupted, done.unchecked)


def note_restored_hub(interrupted: int, unchecked: list[str]) -> None:
    _note_interrupted(interrupted)
    _note_list(_VALID_AGAIN, unchecked)


def _note_interrupted(count: int) -> None:
    if count:
        note(
            f"{counted(count, 'waiting task')} may have run since, and ended as `interrupted`; "
            "see `anet task ls`."
        )


def _note_list(heading: str, items: list[str]) -> None:
    if items:
        note(heading)
        for item in items:
            note(f"  {' '.join(item.split())}")
