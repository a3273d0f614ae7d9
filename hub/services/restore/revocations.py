"""Revoke, in a restored hub, the access that the replaced hub had revoked.

Anything that is in the backup but not in the replaced hub was revoked, if the replaced hub ever
knew of it. It may not have, if it is an older copy or was itself restored. The two audit logs show
how far their histories agree.
"""

import math
import time
from collections.abc import Callable

from hub.protocol.accounts.models import Role
from hub.protocol.errors import Reason
from hub.protocol.identity.keys import KeyLog
from hub.protocol.tasks.lifecycle import Move
from hub.services.accounts import audit
from hub.services.accounts.admin import Administration
from hub.services.accounts.authentication import Authenticator, digest
from hub.services.callers import Principal, TokenKind
from hub.services.events.bus import Bus
from hub.services.events.cluster import Cluster
from hub.services.tasks.moves import MovePlan
from hub.sqlite.salvage import Salvage
from hub.store.accounts.audit import AuditEntry
from hub.store.engines.base import Row
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange

_WORDING: dict[str, Callable[[Row], str]] = {
    "users": "the account {username}, with its password".format_map,
    "members": "{username} as {role} of {network}".format_map,
    "nodes": "the node {alias} of {username}, with its key".format_map,
    "tokens": "the token {id} ({name}) of {username}".format_map,
    "invites": "the invite {id} to {network}".format_map,
    "rules": "the permission rule {id} of {alias} ({pattern:.60})".format_map,
    "schedules": "the schedule {id} for {alias} ({title:.60})".format_map,
}
ACCESS_TABLES = (*_WORDING, "networks", "node_papers", "audit")
_ACTION = "revoked_again"


async def access_in_force(store: Store) -> list[str]:
    """Describe everything that currently grants access or starts work, one phrase each."""
    return [
        wording(row)
        for table, wording in _WORDING.items()
        for row in await store.restoring.grants(table)
        if not _is_left_out(row)
    ]


def _is_left_out(row: Row) -> bool:
    """Return whether to omit a grant: an owner, a node's token, or a disabled or expired one."""
    is_node_token = "hash" in row and row.get("node_id")
    expired = (row.get("expires_at") or math.inf) < time.time()
    return bool(row.get("role") == Role.OWNER or row.get("disabled_at") or is_node_token or expired)


class Revocations:
    def __init__(self, store: Store, old: Salvage, known_until: float, last_shared: int) -> None:
        self._known_until = known_until
        """The replaced hub has known all that the backup holds from before this time."""
        self._store = store
        self._old = old
        self._last_shared = last_shared
        self._repeated: list[str] = []

    @classmethod
    async def between(cls, store: Store, old: Salvage) -> "Revocations":
        later: Row | None = None
        shared = "SELECT 1 FROM audit WHERE id = :id AND created_at = :created_at"
        while page := await store.restoring.audit_before(later["id"] if later else None):
            for row in page:
                if old.one(shared, **row):
                    # Halfway, since a row is dated a little before or after its audit entry.
                    until = (row["created_at"] + later["created_at"]) / 2 if later else math.inf
                    return cls(store, old, until, row["id"])
                later = row
        return cls(store, old, 0, 0)

    async def repeat(self, own_token: str | None) -> list[str]:
        """Repeat the revocations and describe each. The widest go first, as they cover others."""
        await self._accounts()
        await self._networks()
        await self._members()
        await self._nodes()
        await self._aids()
        await self._passwords()
        await self._tokens(own_token)
        await self._invites()
        await self._rules_and_schedules()
        return self._repeated

    async def _accounts(self) -> None:
        """Delete or disable accounts again. A first-format database lacks both columns."""
        for row in await self._store.restoring.grants("users"):
            old, name = self._counterpart("users", row) or {}, row["username"]
            if old.get("deleted_at"):
                self._repeated.append(f"the account {name}, which is deleted with what it stored")
                await self._delete_account(row["id"])
            elif old.get("disabled_at") and not row["disabled_at"] and self._changed(row["id"]):
                entry = self._entry(f"the account {name}, which is disabled", ("user", row["id"]))
                await self._store.users.set_disabled(row["id"], True, entry)

    async def _delete_account(self, user_id: str) -> None:
        """Delete an account as the hub's admin, which the machine's operator may always do."""
        admin, bus = await self._store.users.first_admin(), Bus(Cluster(self._store.peers))
        assert admin, "the last admin cannot be deleted"
        operator = Principal("", TokenKind.USER, admin.user_id, admin.username, True, None, {})
        administration = Administration(self._store, bus, Authenticator(self._store, bus))
        await administration.delete(operator, user_id)

    async def _aids(self) -> None:
        """Reassign the AIDs that the admin had given to another account."""
        if not self._old.is_sound("aid_owners"):
            return
        for row in await self._store.restoring.aids_without_nodes():
            moved = "SELECT user_id FROM aid_owners WHERE aid = :aid AND user_id <> :user_id"
            if (old := self._old.one(moved, **row)) and self._changed(owner := old["user_id"]):
                if await self._store.users.get(owner) is None:  # The admin can assign it again.
                    owner = (await self._store.restoring.grants("users"))[0]["id"]
                entry = self._entry(f"the former claim to {row['aid']}", ("user", owner))
                await self._store.restoring.update(
                    "aid_owners", {"user_id": owner}, entry, aid=row["aid"]
                )

    async def _networks(self) -> None:
        for row in await self._store.restoring.grants("networks"):
            old, target = self._counterpart("networks", row), ("network", row["id"])
            if old and old["deleted_at"]:
                entry = self._entry(f"the network {row['name']}", target)
                await self._store.networks.delete(row["id"], _orphaned, entry)
            elif old and row["open_content"] > old["open_content"] and self._changed(row["id"]):
                entry = self._entry(f"open content in {row['name']}", target, row["id"])
                await self._store.networks.update(row["id"], {"open_content": False}, entry)

    async def _members(self) -> None:
        same = "SELECT role FROM members WHERE network_id = :network_id AND user_id = :user_id"
        for row in await self._store.restoring.grants("members"):
            network, user, old = row["network_id"], row["user_id"], self._old.one(same, **row)
            what = _WORDING["members"](row)
            if old is None and self._knew(row):
                entry = self._entry(what, ("user", user), network)
                await self._store.networks.remove_member(network, user, _orphaned, entry)
            elif old and not Role(old["role"]).includes(Role(row["role"])) and self._changed(user):
                entry = self._entry(what, ("user", user), network)
                await self._store.networks.set_role(network, user, Role(old["role"]), entry)

    async def _nodes(self) -> None:
        for row in await self._store.restoring.grants("nodes"):
            old, target = self._counterpart("nodes", row), ("node", row["id"])
            papers = self._old.one("SELECT * FROM node_papers WHERE node_id = :id", id=row["id"])
            if papers and row["key_log"] and _is_longer(papers["key_log"], row["key_log"]):
                entry = self._entry(f"the former key of {row['alias']}", target, row["network_id"])
                await self._store.restoring.update("node_papers", papers, entry, node_id=row["id"])
            if old and old["deleted_at"]:
                entry = self._entry(f"the node {row['alias']}", target, row["network_id"])
                await self._store.nodes.delete(row["id"], _orphaned, entry)

    async def _passwords(self) -> None:
        for row in await self._store.restoring.grants("users"):
            old = self._counterpart("users", row)
            if old and old["password_hash"] != row["password_hash"] and self._changed(row["id"]):
                what = f"the former password of {row['username']}, and its sign-ins"
                entry = self._entry(what, ("user", row["id"]))
                await self._store.users.set_password(row["id"], old["password_hash"], None, entry)

    async def _tokens(self, own_token: str | None) -> None:
        for row in await self._removed("tokens"):
            entry = self._entry(_WORDING["tokens"](row), ("token", row["id"]), row["network_id"])
            await self._store.tokens.revoke(row["user_id"], row["id"], entry)
        # The successors of two kinds come along: the home's own sign-in, and a keyed node's token.
        grants = self._store.restoring.grants
        here = {row["id"] for t in ("users", "networks", "tokens") for row in await grants(t)}
        keyed = {row["id"] for row in await grants("nodes") if row["aid"]}
        keyed -= {row["node_id"] for row in await grants("tokens")}
        for token in self._old.rows("SELECT * FROM tokens"):
            is_own = token["hash"] == digest(own_token or "") and not token["node_id"]
            fits = {token["user_id"], token["network_id"]} <= here | {None}
            if (is_own or token["node_id"] in keyed) and fits and token["id"] not in here:
                await self._store.restoring.add_token(token)

    async def _invites(self) -> None:
        for row in await self._store.restoring.grants("invites"):
            old, what = self._counterpart("invites", row), _WORDING["invites"](row)
            target, network = ("invite", row["id"]), row["network_id"]
            if old is None and self._knew(row):
                await self._store.invites.revoke(row["id"], self._entry(what, target, network))
            elif old and old["uses"] > row["uses"]:
                entry = self._entry(f"the spent uses of {what}", target, network)
                uses = {"uses": old["uses"]}
                await self._store.restoring.update("invites", uses, entry, id=row["id"])

    async def _rules_and_schedules(self) -> None:
        for table, kind, remove in (
            ("rules", "rule", self._store.approvals.remove_rule),
            ("schedules", "schedule", self._store.schedules.remove),
        ):
            for row in await self._removed(table):
                target = (kind, row["id"])  # The audit log holds no task's text and no command.
                self._repeated.append(_WORDING[table](row))
                await remove(row["id"], audit.entry(None, _ACTION, target, None, row["network_id"]))

    def _counterpart(self, table: str, row: Row) -> Row | None:
        return self._old.one(f"SELECT * FROM {table} WHERE id = :id", id=row["id"])

    async def _removed(self, table: str) -> list[Row]:
        rows = await self._store.restoring.grants(table)
        return [row for row in rows if self._knew(row) and not self._counterpart(table, row)]

    @property
    def knows_all(self) -> bool:
        """Whether the replaced hub's history includes the backup's whole history."""
        return self._known_until == math.inf

    def _knew(self, row: Row) -> bool:
        return bool(row["created_at"] <= self._known_until)

    def _changed(self, target_id: str) -> bool:
        """Return whether the replaced hub made a difference itself, and did not just miss it."""
        own = "SELECT 1 FROM audit WHERE id > :shared AND target_id = :id"
        found = self._old.one(own, shared=self._last_shared, id=target_id)
        return self.knows_all or found is not None

    def _entry(self, what: str, target: tuple[str, str], network: str | None = None) -> AuditEntry:
        self._repeated.append(what)
        return audit.entry(None, _ACTION, target, what, network)


def _is_longer(key_log: str, other: str) -> bool:
    one, two = KeyLog.model_validate_json(key_log), KeyLog.model_validate_json(other)
    return one != two and one.extends(two)


def _orphaned(task: TaskRecord) -> TaskChange:
    detail = f"{task.node} was deleted after the backup was made, and the task may have run."
    return MovePlan.of(task, "hub").move(Move.CANCEL, Reason.NODE_DELETED, detail).change()
