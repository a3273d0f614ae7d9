"""Removes this machine's copies of what the hub has pruned, and the data of deleted nodes."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from fastapi import APIRouter

from anet_tui.backup.contents import REPLACED
from anet_tui.formatting.prune import removed_here, transcript_list, what_stays
from channels.folder import ChannelFolder
from channels.prune import erase_lines
from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from hub.protocol.prune import Age, PastPrune
from hub.support.clock import earliest_now
from node.control.models import Erased
from node.fleet import FleetMember
from node.gateway import prune as gateway
from node.home_files import read_model, write_model
from node.logs import drop_old_entries
from node.pause.leases import is_leased
from node.prune import NodeErasure, local_data
from node.workspace.unsent import files_root, remove_tree

if TYPE_CHECKING:
    from anet_tui.daemon.daemon import Daemon

log = logging.getLogger(__name__)

POLL_SECONDS = 60
QUIET_SECONDS = 10
"""A prune whose last step is more recent may be under way, and its command does this machine."""

Part = Callable[[Age, bool], Awaitable[Erased]]
"""Is given the age, and whether this machine's operator has ordered it."""


class _Progress(Model):
    done: dict[str, list[str]] = {}
    """For each part of the home, the ids of the prunes that it has caught up with."""


class Eraser:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._home = daemon.home
        self._file = daemon.home.path / "pruned.json"
        self._working = asyncio.Lock()
        self._has_polled = False
        self._complaints: list[str] = []

    def routes(self) -> APIRouter:
        router = APIRouter()
        router.post("/prune")(self.prune)
        router.get("/nodes/belongings")(self.local_data)
        router.delete("/nodes")(self.delete_node)
        return router

    async def prune(self, age: Age) -> Erased:
        """Remove the local copies after the hub has pruned or, in a dry run, count them."""
        async with self._working:
            past = await self._daemon.hub.operator(None).past_prunes()
            return await self._sweep(past, age)

    async def catch_up(self) -> None:
        """Apply the prunes that were requested elsewhere, or while this daemon was not running."""
        try:
            past = await self._daemon.hub.operator(None).past_prunes()
        except AnetError:  # The nodes report a hub that is away. An older one lists none.
            return
        quiet, self._has_polled = QUIET_SECONDS * self._has_polled, True
        if not past or past[-1].ago < quiet:
            return
        async with self._working:
            erased = await self._sweep(past, None)
        if removed := removed_here(erased):
            stays = what_stays(erased, self._home)
            log.info(
                "The hub was pruned, so %s went from this machine. %s", removed, " ".join(stays)
            )
        elif erased.problems != self._complaints:
            for problem in erased.problems:
                log.warning("%s", problem)
        self._complaints = erased.problems

    async def local_data(self, node: str) -> Erased:
        """Return what `delete_node` would remove."""
        member = self._daemon.fleet.find(node)
        if member.aid is None:
            return Erased()
        journal = member.node.context.journal if member.node else None
        root = files_root(self._home, member.aid)
        try:
            return await local_data(member.folder, journal, root)
        except AnetError:  # A damaged journal must not keep the node from being deleted.
            return await local_data(member.folder, None, root)

    async def delete_node(self, node: str) -> str | None:
        """Delete the node and its local data. Return a message about anything that is kept."""
        async with self._working:
            aid, had = self._daemon.fleet.find(node).aid, await self.local_data(node)
            worktree = await self._daemon.fleet.delete(node)
            self._list_transcripts(had)
            problems = await self._remove_remains(aid) if aid else []
        stays = what_stays(had + Erased(problems=problems), self._home)
        return " ".join(filter(None, [worktree, *stays])) or None

    async def _remove_remains(self, aid: str) -> list[str]:
        problems = []
        root = files_root(self._home, aid)
        try:
            await asyncio.to_thread(remove_tree, root)
        except OSError as error:
            problems.append(f"{root} could not be removed ({error.strerror}); delete it yourself.")
        try:
            async with self._daemon.gateway.conversations() as stored:
                if stored and await gateway.erase_all(stored.db, aid):
                    await stored.db.scrub()
        except AnetError as error:
            problems.append(f"Its conversations on the gateway stay: {error.message}")
        return problems

    async def _sweep(self, past: list[PastPrune], ordered: Age | None) -> Erased:
        """Prune each part of the home. A part that fails is retried later; the others go on."""
        before, after = self._progress(), {}
        erased, began = Erased(), earliest_now()
        for name, part in self._parts().items():
            after[name] = before.get(name, [])
            due = [prune.older_than for prune in past if prune.id not in after[name]]
            if not (ordered or due):
                continue
            asked = ordered or Age(older_than=min(*due, 2**40))
            # The cut-off stays where it was while the parts take their turns.
            passed = max(earliest_now() - began, 0)
            age = asked.model_copy(update={"older_than": min(asked.older_than + passed, 2**40)})
            try:
                erased += await part(age, ordered is not None)
            except (AnetError, OSError) as error:
                cause = str(error) or "The hub did not answer in time."
                erased += Erased(problems=[f"Old text stays in {name} for now: {cause}"])
                continue
            covered = {prune.id for prune in past if prune.older_than >= asked.older_than}
            after[name] = [p.id for p in past if p.id in covered or p.id in after[name]]
        if not (ordered and ordered.dry_run):
            self._list_transcripts(erased)
            if after != before:
                write_model(self._file, _Progress(done=after))
        return erased + Erased(copies=self._safety_copies())

    def _parts(self) -> dict[str, Part]:
        parts: dict[str, Part] = {"the daemon's log": self._log, "the gateway": self._gateway}
        for member in self._daemon.fleet.members:
            parts[f"the node {member.folder.alias}"] = partial(self._node, member)
        for folder in ChannelFolder.all_in(self._home):
            parts[f"the channel {folder.name}"] = partial(self._channel, folder.name)
        return parts

    async def _log(self, age: Age, ordered_here: bool) -> Erased:
        if not age.dry_run:
            drop_old_entries(self._home.log_file, earliest_now() - age.older_than)
        return Erased()

    async def _node(self, member: FleetMember, age: Age, ordered_here: bool) -> Erased:
        if member.node is None or member.credentials is None:
            raise member.problem or AnetError(Reason.WRONG_STATE, "It is restarting.")
        if not age.dry_run and is_leased(member.folder.attached_file):
            raise AnetError(Reason.WRONG_STATE, "A terminal is attached to it.")
        ask = self._daemon.hub.operator(None).prune_status
        erasure = NodeErasure(member.node, member.folder, member.credentials.node_id, ask, age)
        return await erasure.carry_out(ordered_here)

    async def _channel(self, name: str, age: Age, ordered_here: bool) -> Erased:
        context = self._daemon.channels.get(name).context
        lines = await erase_lines(context.database, context.hub.prune_status, age)
        if lines and not age.dry_run:
            for chat in await context.database.all("SELECT id FROM chats"):
                context.changed(chat["id"])
        return Erased(chat_lines=lines)

    async def _gateway(self, age: Age, ordered_here: bool) -> Erased:
        ask, count = self._daemon.hub.operator(None).prune_status, 0
        async with self._daemon.gateway.conversations() as stored:
            if stored is None:
                return Erased()
            nodes = {m.aid: m for m in self._daemon.fleet.members if m.aid}
            for row in await stored.db.all("SELECT DISTINCT aid FROM conversations"):
                if (member := nodes.get(aid := row["aid"])) is None:
                    count += await gateway.erase_old(stored.db, aid, age)
                elif member.node and member.credentials:
                    node_id = member.credentials.node_id
                    count += await gateway.erase_pruned(stored.db, aid, node_id, ask, age)
            if not age.dry_run:
                await stored.db.scrub()
        return Erased(conversations=count)

    def _progress(self) -> dict[str, list[str]]:
        with contextlib.suppress(AnetError):  # Without it, the work is only done once more.
            return read_model(self._file, _Progress).done
        return {}

    def _list_transcripts(self, erased: Erased) -> None:
        """Record the paths of agents' transcripts, since nothing else names them afterwards."""
        if paths := [path for files in erased.agent_files for path in files.transcripts]:
            with transcript_list(self._home).open("ab") as listed:
                listed.writelines(os.fsencode(f"{path}\n") for path in paths)

    def _safety_copies(self) -> list[str]:
        patterns = [f"{REPLACED}*", "server/*.db.v*", "gateway/*.db.v*"]
        patterns += ["nodes/*/*.db.v*", "channels/*/*.db.v*"]
        if self._daemon.hub.database:  # What `anet hub migrate` copied from.
            patterns.append("server/hub.db")
        return sorted(str(path) for each in patterns for path in self._home.path.glob(each))
