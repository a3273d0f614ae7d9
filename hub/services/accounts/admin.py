"""Account administration for the hub's admin: list, limit, disable and delete accounts."""

import time

from hub.protocol.accounts.models import Account, AccountList
from hub.protocol.accounts.storage import Quota, size_text
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import Move
from hub.services.accounts import audit
from hub.services.accounts.authentication import Authenticator
from hub.services.callers import Principal
from hub.services.events.bus import Bus, Hint, member_topic
from hub.services.tasks.moves import MovePlan
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import EndTask, TaskChange

_NO_LIMIT = -1


class Administration:
    def __init__(self, store: Store, bus: Bus, authenticator: Authenticator) -> None:
        self._store = store
        self._bus = bus
        self._authenticator = authenticator

    async def own_account(self, principal: Principal) -> Account:
        """Return the caller's own account, as the admin sees it. Any user may call this."""
        principal.require_person()
        return await self._named(principal.user_id)

    async def accounts(self, principal: Principal) -> AccountList:
        principal.require_hub_admin()
        users = self._store.users
        return AccountList(
            accounts=await users.accounts(), default_quota=await users.default_quota()
        )

    async def set_quota(self, principal: Principal, name: str, quota: Quota) -> Account:
        account = await self._find(principal, name)
        stored = None if quota == "default" else _NO_LIMIT if quota == "none" else quota
        detail = f"{account.username}: {_quota_text(quota)}"
        entry = audit.entry(principal, "quota_set", ("user", account.user_id), detail)
        await self._store.users.update(account.user_id, {"quota": stored}, entry)
        await self._tell(principal.user_id, account.user_id)
        return await self._find(principal, account.user_id)

    async def set_default_quota(self, principal: Principal, quota: Quota) -> None:
        principal.require_hub_admin()
        if quota == "default":
            raise AnetError(Reason.INVALID_INPUT, "The default needs a size, or `none`; give one.")
        entry = audit.entry(principal, "quota_set", detail=f"the default: {_quota_text(quota)}")
        await self._store.users.set_default_quota(_NO_LIMIT if quota == "none" else quota, entry)
        await self._tell(principal.user_id)

    async def set_disabled(self, principal: Principal, name: str, disabled: bool) -> Account:
        """Disable or enable an account. Its tokens are kept, so its nodes can come back."""
        account = await self._find(principal, name)
        action = "account_disabled" if disabled else "account_enabled"
        entry = audit.entry(principal, action, ("user", account.user_id), account.username)
        if not await self._store.users.set_disabled(account.user_id, disabled, entry):
            raise AnetError(
                Reason.WRONG_STATE,
                f"{account.username} is the hub's last admin, and cannot be disabled or deleted.",
                case="last_admin",
            )
        networks = await self._store.networks.of_user(account.user_id)
        topics = [member_topic(network.network_id, account.user_id) for network in networks]
        await self._authenticator.changed(None, *(topics if disabled else ()))
        await self._tell(principal.user_id, account.user_id)
        return await self._find(principal, account.user_id)

    async def delete(self, principal: Principal, name: str) -> Account:
        """Delete an account and return it. If interrupted, it stays disabled; call again."""
        account = await self.set_disabled(principal, name, True)
        user_id, removal = account.user_id, self._store.account_removal
        networks = await self._store.networks.of_user(user_id)
        sent = await removal.sent_tasks(user_id)
        abandoned = _canceling(principal, Reason.CANCELED, "Its sender's account was deleted.")
        await removal.end_tasks(user_id, sent, abandoned)
        orphaned = "Its node's account was deleted."
        await removal.remove_nodes(user_id, _canceling(principal, Reason.NODE_DELETED, orphaned))
        cids = await removal.remove_tasks(user_id, sent)
        await removal.remove_messages(user_id)
        before = time.time()
        for cid in cids.intersection(await self._store.pruning.unused_files(before)):
            await removal.remove_file(cid, user_id, before)
        entry = audit.entry(principal, "account_deleted", ("user", user_id), account.username)
        await removal.finish(user_id, principal.user_id, entry)
        await self._authenticator.changed(None)
        for network in networks:
            self._bus.share(network.network_id, Hint("reset"))
        await self._tell(principal.user_id)
        while await self._store.pruning.shrink():
            pass
        return account

    async def assign_aid(self, principal: Principal, name: str, aid: str) -> None:
        """Assign an AID that has no node to another account, together with its credit."""
        account = await self._find(principal, name)
        entry = audit.entry(principal, "aid_assigned", ("user", account.user_id), aid)

        def check(known: bool, has_node: bool) -> None:
            if not known:
                raise AnetError(Reason.NOT_FOUND, "This hub has never seen that AID; check it.")
            if has_node:
                raise AnetError(
                    Reason.WRONG_STATE,
                    "That AID has a node; have it deleted first.",
                    case="aid_has_node",
                )

        await self._store.users.assign_aid(aid, account.user_id, check, entry)

    async def _tell(self, *user_ids: str) -> None:
        """Have these users' control rooms read the accounts again."""
        for user_id in user_ids:
            for network in await self._store.networks.of_user(user_id):
                self._bus.share(network.network_id, Hint("accounts"))

    async def _find(self, principal: Principal, name: str) -> Account:
        principal.require_hub_admin()
        return await self._named(name)

    async def _named(self, name: str) -> Account:
        if account := await self._store.users.account(name):
            return account
        raise AnetError(Reason.NOT_FOUND, f"There is no user {name[:60]!r}.", case="no_user")


def _quota_text(quota: Quota) -> str:
    return size_text(quota) if isinstance(quota, int) else quota


def _canceling(admin: Principal, reason: Reason, detail: str) -> EndTask:
    def end(task: TaskRecord) -> TaskChange:
        return MovePlan.of(task, admin.username).move(Move.CANCEL, reason, detail).change()

    return end
