"""Bringing a backup back. All is unpacked, checked and prepared before the home is touched."""

import asyncio
import contextlib
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from anet_tui.backup.archive import Archive, Manifest, files_in, make_private_folders
from anet_tui.backup.contents import REPLACED, RESTORING, RUN_FILES, entries_of, own_files
from anet_tui.daemon.lock import hold_lock, lock_holder
from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB
from hub.services.restoring import prepare_restored
from hub.sqlite.database import Database
from hub.sqlite.migrations import load_migrations
from node.files import sync_folder, write_model
from node.folder import NodeFolder
from node.home import Home
from node.journal import Journal
from node.trust.notary import Notary

_OTHER_DATABASES = {"channels/*/channel.db": "channels", "gateway/*.db": "node.gateway"}


@dataclass(frozen=True)
class Restored:
    interrupted: int
    replaced: Path | None
    """Holds what was in the home before."""


def require_stopped(home: Home) -> None:
    if lock_holder(home) is not None:
        raise AnetError(
            Reason.DAEMON_RUNNING, f"A daemon runs for {home.path}; stop it with `anet down` first."
        )


def has_data(home: Home) -> bool:
    return bool(own_files(home))


def restore(home: Home, archive: Archive, *, unused_since: bool) -> Restored:
    """`unused_since` is the operator's word that nothing has run since the backup was made."""
    home.create()
    try:
        with hold_lock(home), tempfile.TemporaryDirectory(dir=home.path, prefix=RESTORING) as name:
            staged = Home(Path(name))
            _require_space(home, archive.size)
            archive.unpack(staged.path)
            try:
                interrupted = asyncio.run(_prepare(staged, archive.manifest, unused_since))
            except AnetError as error:
                problem = error.message.replace(f"{staged.path}/", "the backup's ")
                raise AnetError(error.reason, f"Nothing was restored: {problem}") from None
            _move_work(staged, archive.manifest.home, home)
            return Restored(interrupted, _swap(home, staged))
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"Nothing was restored, since {home.path} cannot be written ({error.strerror}); "
            "check that disk's space and rights.",
        ) from None


def _require_space(home: Home, size: int) -> None:
    if shutil.disk_usage(home.path).free < size:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"The backup unpacks to {size // MIB + 1:,} MiB, more than is free under {home.path}; "
            "make room, or set ANET_HOME to another disk.",
        )


async def _prepare(staged: Home, manifest: Manifest, unused_since: bool) -> int:
    """Opening each database checks it, and brings it up to this version."""
    for folder in NodeFolder.all_in(staged):
        async with Journal.open(folder) as journal:
            # The original chain may have gone on, under the same numbers.
            if not unused_since and folder.aid_if_readable():
                await Notary(folder.identity(), journal).note(
                    "evidence.restored", backup_made_at=manifest.made_at.isoformat()
                )
    for pattern, package in _OTHER_DATABASES.items():
        for path in staged.path.glob(pattern):
            async with Database.open(path, load_migrations(package), readers=0):
                pass
    hub = staged.server / "hub.db"
    interrupted = await prepare_restored(hub, keep_queue=unused_since) if hub.exists() else 0
    return interrupted if manifest.hub == "included" else 0  # A home keeps a file that it has left.


def _move_work(staged: Home, old: Path, home: Home) -> None:
    """A node that worked inside the old home gets a folder in this one."""
    for folder in NodeFolder.all_in(staged):
        with contextlib.suppress(AnetError):  # The node will say what is wrong with its file.
            config = folder.config()
            if config.workdir.is_relative_to(Home(old).work) and not config.worktree:
                workdir = home.path / config.workdir.relative_to(old)
                if workdir.resolve().is_relative_to(home.work.resolve()):
                    make_private_folders(workdir)
                    write_model(folder.config_file, config.model_copy(update={"workdir": workdir}))


def _swap(home: Home, staged: Home) -> Path | None:
    moves, replaced = [], None
    if has_data(home):
        prefix = f"{REPLACED}{time.strftime('%Y%m%d-%H%M%S')}-"
        replaced = Path(tempfile.mkdtemp(dir=home.path, prefix=prefix))
    aside = replaced or Path(tempfile.mkdtemp(dir=staged.path, prefix=RESTORING))
    moves += [(entry, aside / entry.name) for entry in entries_of(home)]
    moves += [(entry, home.path / entry.name) for entry in entries_of(staged)]
    for file in files_in(staged.path / RUN_FILES):
        target = home.path / file.relative_to(staged.path)
        make_private_folders(target.parent)
        moves.append((file, target))
    for folder in (staged.path, *filter(Path.is_dir, staged.path.rglob("*"))):
        sync_folder(folder)
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            source.rename(target)
            undo.callback(target.rename, source)
        sync_folder(home.path)
        undo.pop_all()
    return replaced
