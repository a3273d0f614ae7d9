"""Restores a backup. It is unpacked, checked and prepared before the home is changed."""

import asyncio
import contextlib
import os
import shutil
import stat
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from anet_tui.backup.archive import Archive, make_private_folders
from anet_tui.backup.contents import REPLACED, RESTORING, RUN_FILES, entries_of, holds_anything
from anet_tui.backup.preparation import Findings, Preparation
from anet_tui.daemon.database_choice import sqlite_file
from anet_tui.daemon.lock import hold_lock, lock_holder
from anet_tui.settings import ServerConfig
from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB
from hub.services.restore.restored_hub import RestoredHub, prepare_restored
from hub.sqlite.salvage import Salvage
from node.config.folder import NodeFolder
from node.home import Home
from node.home_files import sync_folder, write_model


@dataclass(frozen=True)
class Restored:
    findings: Findings
    replaced: Path | None
    """Holds what was in the home before."""


def require_stopped(home: Home) -> None:
    if lock_holder(home) is not None:
        raise AnetError(
            Reason.DAEMON_RUNNING, f"A daemon runs for {home.path}; stop it with `anet down` first."
        )


def has_data(home: Home) -> bool:
    return any(map(holds_anything, [*entries_of(home), home.path / RUN_FILES]))


def restore_home(home: Home, archive: Archive, *, unused_since: bool) -> Restored:
    """Restore the archive. With `unused_since`, the user states that nothing has run since."""
    home.create()
    try:
        with hold_lock(home), tempfile.TemporaryDirectory(dir=home.path, prefix=RESTORING) as name:
            staged = Home(Path(name))
            _require_space(home, archive.size)
            archive.unpack(staged.path)
            preparation = Preparation(staged, home, archive.manifest, unused_since)
            try:
                findings = asyncio.run(preparation.run())
            except AnetError as error:
                problem = error.message.replace(f"{staged.path}/", "the backup's ")
                raise AnetError(error.reason, f"Nothing was restored: {problem}") from None
            _move_work(staged, archive.manifest.home, home)
            return Restored(findings, _swap(home, staged))
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"Nothing was restored, since {home.path} cannot be written ({error.strerror}); "
            "check that disk's space and rights.",
        ) from None


def prepare_stale_hub(home: Home, network_id: str | None) -> RestoredHub | None:
    """Treat the home's own hub as a restored backup if it holds an old copy of that network."""
    with Salvage.open(sqlite_file(home), "networks") as own:
        if not (own and own.one("SELECT 1 FROM networks WHERE id = :id", id=network_id)):
            return None
    with contextlib.suppress(AnetError), hold_lock(home):  # `anet up` says what is wrong.
        if not ServerConfig.read(home).database:
            return asyncio.run(prepare_restored(sqlite_file(home), keep_queue=False))
    return None


def _require_space(home: Home, size: int) -> None:
    if shutil.disk_usage(home.path).free < size:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"The backup unpacks to {size // MIB + 1:,} MiB, more than is free under {home.path}; "
            "make room, or set ANET_HOME to another disk.",
        )


def _move_work(staged: Home, old: Path, home: Home) -> None:
    """Give each node whose working directory was inside the old home a folder in this one."""
    for folder in NodeFolder.all_in(staged):
        with contextlib.suppress(AnetError):  # The node will say what is wrong with its file.
            config = folder.config()
            if config.workdir.is_relative_to(Home(old).work) and not config.worktree:
                workdir = home.path / config.workdir.relative_to(old)
                if workdir.resolve().is_relative_to(home.work.resolve()):
                    make_private_folders(workdir)
                    write_model(folder.config_file, config.model_copy(update={"workdir": workdir}))


def _swap(home: Home, staged: Home) -> Path | None:
    """Move the staged files into the home, overwriting nothing. Return where any old data went."""
    name = f"{REPLACED}{time.strftime('%Y%m%d-%H%M%S')}-"
    replaced, held_data = Path(tempfile.mkdtemp(dir=home.path, prefix=name)), has_data(home)
    moves = [(entry, replaced / entry.name) for entry in entries_of(home)]
    moves += [(entry, home.path / entry.name) for entry in entries_of(staged)]
    for folder in (staged.path, *filter(Path.is_dir, staged.path.rglob("*"))):
        sync_folder(folder)
    with contextlib.ExitStack() as undo:
        undo.callback(_remove_empty_folders, replaced)
        moves += _moves_of_run_files(home, staged, replaced, undo)
        for source, target in moves:
            if stat.S_ISDIR(source.lstat().st_mode) and not os.access(source, os.W_OK):
                source.chmod(0o700)  # A folder that cannot be written cannot be moved either.
            source.rename(target)
            undo.callback(target.rename, source)
        sync_folder(home.path)
        undo.pop_all()
    if held_data:
        return replaced
    _remove_empty_folders(replaced)
    return None


def _moves_of_run_files(
    home: Home, staged: Home, replaced: Path, undo: contextlib.ExitStack
) -> list[tuple[Path, Path]]:
    """Plan the moves of run files. Set all old ones aside, or a restored journal deletes them."""
    ours, theirs, aside = (folder / RUN_FILES for folder in (staged.path, home.path, replaced))
    make_private_folders(home.work)
    make_private_folders(aside.parent)
    if home.work.stat().st_dev != home.path.stat().st_dev:  # No rename crosses to another disk.
        aside = home.work / f"{RUN_FILES.name}-{replaced.name}"
        if ours.exists():
            copy = home.work / staged.path.name
            undo.callback(shutil.rmtree, copy, ignore_errors=True)
            ours = shutil.copytree(ours, copy)
    moves = [(theirs, aside), (ours, theirs)]
    return [(source, target) for source, target in moves if os.path.lexists(source)]


def _remove_empty_folders(root: Path) -> None:
    for folder, _, _ in os.walk(root, topdown=False):
        with contextlib.suppress(OSError):
            Path(folder).rmdir()
