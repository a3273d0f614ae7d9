"""Create and authenticate tokens."""

import hashlib
import secrets
import time
from dataclasses import replace

from hub.protocol.accounts.models import Role
from hub.protocol.errors import AnetError, Reason
from hub.services.callers import Caller, CallingRun, Principal, TokenKind
from hub.services.events.bus import Bus, Hint
from hub.services.events.cluster import ClusterNotice
from hub.store.accounts.tokens import TokenDraft
from hub.store.engines.base import Row
from hub.store.store import Store


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(6)}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_token(
    kind: TokenKind, name: str, user_id: str, network_id: str | None = None
) -> tuple[str, TokenDraft]:
    secret = f"{kind}_{secrets.token_hex(16)}"
    return secret, TokenDraft(new_id("tok"), digest(secret), kind, name, user_id, network_id)


def account_disabled(username: str, of_node: bool = False) -> AnetError:
    """Build the error for a disabled account.

    A node gets `unauthorized`, because version 0.1.0 drops its result on an unknown reason.
    """
    return AnetError(
        Reason.UNAUTHORIZED if of_node else Reason.ACCOUNT_DISABLED,
        f"The account {username} is disabled; ask the hub's admin to enable it.",
        disabled=True,
    )


class RightsChanged(ClusterNotice):
    network_id: str | None
    lost_rights: tuple[str, ...]


class Authenticator:
    def __init__(self, store: Store, bus: Bus) -> None:
        self._store = store
        self._bus = bus
        self._known: dict[str, Principal] = {}
        self._used_at: dict[str, float] = {}
        bus.cluster.on(RightsChanged, self._apply)

    async def authenticate(self, token: str) -> Principal:
        token_hash = digest(token)
        if token.startswith(TokenKind.RUN):
            return await self._load_run(token_hash)
        while (principal := self._known.get(token_hash)) is None:
            # What `changed` overtakes lands in the dict that it discarded, and is read again.
            known = self._known
            known[token_hash] = await self._load(token_hash, token.startswith(TokenKind.NODE))
        self._used_at[principal.token_id] = time.time()
        return principal

    async def changed(self, network_id: str | None, *lost_rights: str) -> None:
        """Clear cached tokens and close `lost_rights` topics after a token, role or name change."""
        change = RightsChanged(network_id=network_id, lost_rights=lost_rights)
        self.forget()
        try:
            await self._bus.cluster.tell_now(change)
        finally:
            self._apply(change)

    def forget(self) -> None:
        self._known = {}

    async def read_anew(self) -> None:
        """Clear the token cache, and close the streams that have lost their rights.

        This runs periodically, since another hub may die between making a change and announcing it.
        """
        self.forget()
        if not (streams := [each for each in self._bus.open_streams() if not each[1].run]):
            return
        rows = await self._store.tokens.rights(caller.token_id for _, caller in streams)
        rights = {(row["token_id"], row["network_id"]): row for row in rows}
        for stream, caller in streams:
            now = rights.get((caller.token_id, caller.network_id))
            if not (now and Role(now["role"]).includes(caller.role)) or (
                caller.open_content and not now["open_content"]
            ):
                stream.close()

    def _apply(self, change: RightsChanged) -> None:
        self.forget()
        for topic in change.lost_rights:
            self._bus.revoke(topic)
        if change.network_id:
            self._bus.publish(change.network_id, Hint("accounts"))

    async def store_uses(self) -> None:
        """Save the tokens' last-use times. Batched, so that not every read becomes a write."""
        used_at, self._used_at = self._used_at, {}
        if used_at:
            await self._store.tokens.note_use(used_at)

    async def _load_run(self, token_hash: str) -> Principal:
        """Load a run's token. It is never cached, so it expires when the run ends."""
        row = await self._store.tokens.run_holder(token_hash)
        if row is None:
            raise AnetError(
                Reason.UNAUTHORIZED, "The run that this token was made for has ended; stop working."
            )
        run = CallingRun(row.pop("task_id"), row.pop("context_id"))
        row |= {"token_id": f"run_{run.task_id}", "kind": TokenKind.RUN}
        row |= {"hub_admin": False, "open_content": False}
        caller = replace(_caller(row, self._bus.revocations), run=run)
        network_id = caller.network_id
        return Principal(
            token_id=caller.token_id,
            kind=TokenKind.RUN,
            user_id=caller.user_id,
            username=caller.username,
            hub_admin=False,
            confined_to=network_id,
            callers={network_id: caller},
        )

    async def _load(self, token_hash: str, of_node: bool) -> Principal:
        rows = await self._store.tokens.holder(token_hash)
        if not rows and of_node:
            raise AnetError(
                Reason.UNAUTHORIZED,
                "The node was deleted on the hub, or its token is wrong or revoked.",
                case="bad_node_token",
            )
        if not rows:
            raise AnetError(
                Reason.UNAUTHORIZED, "The token is missing, wrong or revoked.", case="bad_token"
            )
        first, as_of = rows[0], self._bus.revocations
        if first["disabled_at"]:
            raise account_disabled(first["username"], of_node)
        return Principal(
            token_id=first["token_id"],
            kind=TokenKind(first["kind"]),
            user_id=first["user_id"],
            username=first["username"],
            hub_admin=bool(first["hub_admin"]),
            confined_to=first["confined_to"],
            callers={row["network_id"]: _caller(row, as_of) for row in rows if row["role"]},
        )


def _caller(row: Row, as_of: int) -> Caller:
    of_the_token = {"kind", "confined_to", "token_name", "disabled_at"}
    values = {name: row[name] for name in row.keys() - of_the_token}
    values |= {name: bool(row[name]) for name in ("hub_admin", "open_content")}
    values["role"] = Role(row["role"])
    if row["kind"] == TokenKind.NODE and row["node_id"] is None:
        # It names its node at its first report, and until then has the id that this will get.
        values["node_id"] = f"n_{row['token_id'][-8:]}"
    if row["kind"] == TokenKind.SEND:  # Of its maker's rights it has a member's at most.
        role = Role.MEMBER if values["role"].includes(Role.MEMBER) else values["role"]
        values |= {"role": role, "hub_admin": False, "open_content": False}
        values["label"] = f"token:{row['token_name']}"
    return Caller(**values, as_of=as_of)
