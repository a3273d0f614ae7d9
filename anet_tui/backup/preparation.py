"""Makes an unpacked backup safe to start, by comparing it with the home that it replaces.

No work may run twice, and access revoked since the backup stays revoked. The replaced home may be
empty, damaged, older than the backup or someone else's. Access that cannot be checked against it is
reported.
"""

import contextlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from anet_tui.backup import access
from anet_tui.backup.archive import Manifest
from anet_tui.daemon.database_choice import sqlite_file
from anet_tui.settings import HomeConfig, ServerConfig
from channels import restore as chats
from channels.folder import ChannelFolder
from hub.protocol.base import M
from hub.protocol.errors import AnetError
from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import Inbound
from hub.services.accounts.authentication import digest
from hub.services.restore.restored_hub import ReplacedHub, prepare_restored
from hub.sqlite.database import Database
from hub.sqlite.migrations import load_migrations
from hub.sqlite.salvage import Salvage
from node import restore as nodes
from node.config.folder import NodeFolder
from node.config.models import NodeConfig
from node.gateway.grants import Grants
from node.gateway.settings import GatewaySettings, gateway_folder
from node.home import Home
from node.home_files import read_model, write_model
from node.payments.limits import SpendingPolicy
from node.skills.definition import Skills
from node.worker.journal import Journal

_DATABASES = {
    "nodes/*/journal.db": "node.worker",
    "channels/*/channel.db": "channels",
    "gateway/*.db": "node.gateway",
}
_SETTINGS = ("*/config.json", "*/*/config.json", "nodes/*/.env", "nodes/*/skills.json")


@dataclass
class Findings:
    interrupted: int = 0
    held_back: int = 0
    """Chat messages."""
    revoked: list[str] = field(default_factory=list)
    """Access that is in the backup, and was taken away again."""
    unchecked: list[str] = field(default_factory=list)
    """Access that is valid, though it may have been taken away since the backup."""
    reverted: list[str] = field(default_factory=list)
    """Settings files that had changed since the backup, and are as they were before."""


class Preparation:
    def __init__(
        self, staged: Home, replaced: Home, manifest: Manifest, unused_since: bool
    ) -> None:
        self._staged = staged
        self._replaced = replaced
        self._manifest = manifest
        self._unused_since = unused_since
        self._found = Findings()
        self._same_hub = False
        """Whether the two homes use one hub, so that each can use the tokens of the other."""
        self._is_behind = False
        """Whether the replaced home has missed part of what happened, as an older copy has."""

    async def run(self) -> Findings:
        for pattern, package in _DATABASES.items():  # Opening one checks it, and migrates it.
            for path in self._staged.path.glob(pattern):
                async with Database.open(path, load_migrations(package), readers=0):
                    pass
        await self._hub()
        former = {folder.aid_if_readable(): folder for folder in _node_folders(self._replaced)}
        former.pop(None, None)
        related = self._same_hub
        for folder in NodeFolder.all_in(self._staged):
            related |= (old := former.get(folder.aid_if_readable())) is not None
            await self._node(folder, old)
        for channel in ChannelFolder.all_in(self._staged):
            await self._channel(channel)
        self._gateway(related)
        if related:
            self._found.reverted = self._reverted_settings()
        for pattern in (*_DATABASES, "server/hub.db"):
            for copy in self._staged.path.glob(f"{pattern}.v*"):  # The backup is such a copy.
                copy.unlink()
        return self._found

    async def _hub(self) -> None:
        staged, replaced, file = self._staged, self._replaced, sqlite_file(self._staged)
        then, now = _read(staged.config_file, HomeConfig), _read(replaced.config_file, HomeConfig)
        settings = staged.server / "config.json", replaced.server / "config.json"
        server, later = (_read(path, ServerConfig) for path in settings)
        if file.exists():
            has_moved = bool((now and now.remote_hub) or (later and later.database))
            old = ReplacedHub(sqlite_file(replaced), not has_moved, now.token if now else None)
            hub = await prepare_restored(file, keep_queue=self._unused_since, replaced=old)
            if self._manifest.hub == "included":  # A home also keeps a file that it has left.
                self._found = Findings(hub.interrupted, 0, hub.revoked, hub.unchecked)
                self._same_hub = hub.compared
                self._is_behind = hub.compared and bool(hub.unchecked)
        if self._manifest.hub == "elsewhere" and then and now:
            databases = server and server.database_id, later and later.database_id
            self._same_hub = then.remote_hub == now.remote_hub and (
                bool(then.remote_hub) or databases[0] == databases[1]
            )
        if not (self._same_hub and then and now):
            return
        self._narrow(*settings, ServerConfig, access.registration, "open registration")
        if self._manifest.hub == "included":
            is_outdated = not _knows_token(file, then.token) and _knows_token(file, now.token)
        else:
            is_outdated = self._is_newer(replaced.config_file)
        if is_outdated:
            HomeConfig.update(staged, token=now.token)

    async def _node(self, folder: NodeFolder, old: NodeFolder | None) -> None:
        alias = folder.alias
        if old and nodes.keep_later_key(folder, old):
            self._note_revoked(f"the former key of {alias}")
        if old and self._same_hub and self._is_newer(old.credentials_file):
            with contextlib.suppress(AnetError):
                ours, theirs = folder.credentials(), old.credentials()
                if ours and theirs and (ours.hub, ours.node_id) == (theirs.hub, theirs.node_id):
                    write_model(folder.credentials_file, theirs)

        def narrow(name: str, model: type[M], lesser: Callable[[M, M], M], what: str) -> None:
            self._narrow(folder.path / name, old.path / name if old else None, model, lesser, what)

        narrow("inbound.json", Inbound, access.inbound, f"senders that {alias} had let in")
        narrow("card.json", Listing, access.listing, f"the public card of {alias}")
        narrow("skills.json", Skills, access.skills, f"skills that {alias} had offered")
        narrow("payments.json", SpendingPolicy, access.spending, f"what {alias} was allowed to pay")
        narrow("config.json", NodeConfig, access.permissions, f"what {alias} was to do unasked")
        async with Journal.open(folder) as journal:
            if not (old and await nodes.keep_later_spending(journal, old)) or self._is_behind:
                policy = _read(folder.path / "payments.json", SpendingPolicy)
                if policy and policy.daily_max:
                    self._note_unchecked(f"the daily limit of {alias}, if it has paid since")
            if not self._unused_since:
                await nodes.hold_back(journal, folder, self._manifest.made_at)

    async def _channel(self, folder: ChannelFolder) -> None:
        if not folder.database.exists():
            return
        same = (f for f in _channel_folders(self._replaced) if _bot_of(f) == _bot_of(folder))
        old = next((each.database for each in same), None)
        done = await chats.prepare_restored(
            folder.database,
            old,
            replaced_is_newer=bool(old and self._is_newer(old, Path(f"{old}-wal"))),
            keep_queue=self._unused_since,
        )
        self._found.held_back += done.held_back
        self._found.revoked += (f"{who} of the channel {folder.name}" for who in done.revoked)
        for who in done.heard if self._is_behind or not done.compared else ():
            self._note_unchecked(f"{who} of the channel {folder.name}")

    def _gateway(self, related: bool) -> None:
        ours, theirs = gateway_folder(self._staged), gateway_folder(self._replaced)
        settings = ours / "config.json", theirs / "config.json" if related else None
        self._narrow(
            *settings, GatewaySettings, access.gateway, "access that gateway/config.json gave"
        )
        if (grants := _grants(self._staged)) is None:
            return None
        later = _grants(self._replaced)
        if later and later.private_key() != grants.private_key():
            if related and self._is_newer(theirs / "access.json"):  # It was deleted, to start anew.
                shutil.copyfile(theirs / "access.json", ours / "access.json")
                return self._note_revoked("the gateway's former key, with its tokens and device")
            later = None
        for holder, what in _holders(grants).items():
            is_missing = later is not None and holder not in _holders(later)
            if is_missing and self._is_newer(theirs / "access.json"):
                grants.revoke(holder)
                self._note_revoked(what)
            elif later is None or is_missing or self._is_behind:
                self._note_unchecked(what)
        if grants.pairing and not self._unused_since:
            grants.unbind()  # The code may have been used.
        return None

    def _narrow(
        self,
        file: Path,
        replaced: Path | None,
        model: type[M],
        lesser: Callable[[M, M], M],
        what: str,
    ) -> None:
        """Leave in `file` only the access that `replaced` gives too."""
        ours, theirs = _read(file, model), _read(replaced, model) if replaced else None
        if ours is None and (file.exists() or model is not Inbound):
            return  # Its owner will say what is wrong with it. Only `Inbound` allows by default.
        ours = ours or model()
        if replaced and theirs and self._is_newer(replaced) and lesser(ours, theirs) != ours:
            write_model(file, ours := lesser(ours, theirs))
            self._note_revoked(what)
        if (theirs is None or self._is_behind) and lesser(ours, _strictest(ours)) != ours:
            self._note_unchecked(what)

    def _reverted_settings(self) -> list[str]:
        reverted = []
        for file in sorted({f for pattern in _SETTINGS for f in self._staged.path.glob(pattern)}):
            later = self._replaced.path / (name := file.relative_to(self._staged.path))
            with contextlib.suppress(OSError):
                if self._is_newer(later) and later.read_bytes() != file.read_bytes():
                    reverted.append(str(name))
        return reverted

    def _is_newer(self, *files: Path) -> bool:
        """Return whether any file changed since the backup. An older file proves no revocation."""
        for file in files:
            with contextlib.suppress(OSError):
                found = file.stat()
                if found.st_size and found.st_mtime >= self._manifest.made_at.timestamp():
                    return True
        return False

    def _note_revoked(self, what: str) -> None:
        if what not in self._found.revoked:
            self._found.revoked.append(what)

    def _note_unchecked(self, what: str) -> None:
        if not self._unused_since:
            self._found.unchecked.append(what)


def _strictest(settings: M) -> M:
    """Return a copy of the settings with every optional field reset to its default."""
    required = {n for n, each in type(settings).model_fields.items() if each.is_required()}
    return type(settings).model_validate(settings.model_dump(include=required))


def _read(file: Path, model: type[M]) -> M | None:
    with contextlib.suppress(AnetError):
        return read_model(file, model)
    return None


def _knows_token(hub: Path, token: str | None) -> bool:
    with Salvage.open(hub) as db:
        return bool(db and db.one("SELECT 1 FROM tokens WHERE hash = :h", h=digest(token or "")))


def _node_folders(home: Home) -> list[NodeFolder]:
    with contextlib.suppress(OSError):
        return [NodeFolder(path) for path in home.nodes.iterdir()]
    return []


def _channel_folders(home: Home) -> list[ChannelFolder]:
    with contextlib.suppress(OSError):
        return [ChannelFolder(path) for path in (home.path / "channels").iterdir()]
    return []


def _bot_of(folder: ChannelFolder) -> object:
    """Return the channel's kind and bot id or, if unreadable, an object equal to no other."""
    with contextlib.suppress(AnetError):
        config = folder.config()
        return config.kind, config.bot.id
    return object()


def _grants(home: Home) -> Grants | None:
    with contextlib.suppress(AnetError, OSError):
        if (gateway_folder(home) / "access.json").exists():
            return Grants(home, lambda: None)
    return None


def _holders(grants: Grants) -> dict[str, str]:
    holders = {each.id: f"the gateway's token {each.id} ({each.name})" for each in grants.clients}
    if device := grants.device:
        holders[device.id] = f"the gateway's paired device {device.name}"
    return holders
