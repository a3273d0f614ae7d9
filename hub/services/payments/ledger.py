"""Grant and redeem credits, and read balances."""

import time

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.signing import Keys, unverified
from hub.protocol.payments.ledger import Balance, Grant, LedgerQuery
from hub.protocol.payments.quotes import AUTHORIZATION_SECONDS, O, Order, Redemption, open_order
from hub.services import access
from hub.services.accounts import audit
from hub.services.callers import Caller, Principal
from hub.services.events.bus import Bus, Hint
from hub.services.nodes.registry import NodeRegistry
from hub.store.payments import HUB, LedgerAccount, Transfer
from hub.store.records import NodeRecord
from hub.store.sql import paged
from hub.store.store import Store
from hub.support.clock import SKEW_SECONDS


class Ledger:
    def __init__(self, store: Store, bus: Bus, registry: NodeRegistry) -> None:
        self._store = store
        self._bus = bus
        self._registry = registry

    async def network(self) -> str:
        """Return this ledger's name, which every order must include."""
        return f"hub:{(await self._store.events.head())[0]}"

    async def grant(self, principal: Principal, caller: Caller, grant: Grant) -> None:
        principal.require_hub_admin()
        node = await self._store.nodes.with_aid(grant.node) or await self._registry.find(
            caller, grant.node
        )
        aid = _account_holder(node)

        def decide(before: int | None, issued: int) -> bool:
            if before is None and grant.amount - issued > limits.CREDITS:
                raise AnetError(
                    Reason.INVALID_AMOUNT, "A hub has at most 2^63 - 1 credits in all; grant fewer."
                )
            return _is_new(before, grant.amount, grant.reference)

        transfer = Transfer(
            "grant", LedgerAccount(HUB), LedgerAccount(aid), grant.amount, grant.reference
        )
        entry = audit.entry(principal, "credit_granted", ("node", node.id), str(grant.amount))
        await self._store.ledger.transfer(transfer, aid, decide, entry)
        self._bus.share(node.network_id, Hint("credits"))

    async def redeem(self, caller: Caller, jws: str) -> None:
        order, current = await self.open(caller, Redemption, jws)
        amount = int(order.amount)

        def decide(before: int | None, balance: int) -> bool:
            if before is None:
                require_fresh(order, current)
                require_funds(balance, amount)
            return _is_new(before, amount, order.reference)

        transfer = Transfer(
            "redeem", LedgerAccount(order.payer), LedgerAccount(HUB), amount, order.reference
        )
        entry = audit.entry(caller, "credit_redeemed", ("node", caller.as_node()), order.amount)
        await self._store.ledger.transfer(transfer, order.payer, decide, entry)
        self._bus.share(caller.network_id, Hint("credits"))

    async def balance(self, caller: Caller, query: LedgerQuery) -> Balance:
        """Return a node's balance and entries. Only the node and its owner may read them."""
        node = await self._registry.find(caller, query.node or caller.as_node())
        if node.id != caller.node_id or caller.run:
            access.require_node_owner(caller, node.owner_id, node.alias)
        aid, rows = _account_holder(node), query.limit and query.limit + 1
        balance, held, found = await self._store.ledger.statement(aid, rows, query.cursor)
        entries, next_cursor = paged(found, query.limit)
        network = await self.network()
        return Balance(
            aid=aid,
            network=network,
            balance=balance,
            held=held,
            entries=entries,
            next_cursor=next_cursor,
        )

    async def open(self, caller: Caller, model: type[O], jws: str) -> tuple[O, bool]:
        """Verify that the calling node's key signed the order. A token alone moves no credit."""
        caller.as_node()
        if not (caller.aid and (log := await self._store.profiles.key_log(caller.aid))):
            raise AnetError(Reason.PERMISSION_DENIED, "An outside worker has no key and no credit.")
        order, current = open_order(model, jws, Keys(log))
        if order.payer != caller.aid:
            raise AnetError(Reason.PAYER_MISMATCH, "The order names another payer; sign your own.")
        if order.network != await self.network():
            raise AnetError(
                Reason.NETWORK_MISMATCH, "The order is for another hub; sign a new one."
            )
        return order, current


def require_fresh(order: Order, by_current_key: bool) -> None:
    if not by_current_key:
        raise unverified("The order was signed with a key that has been replaced")
    if not -SKEW_SECONDS <= time.time() - order.at <= AUTHORIZATION_SECONDS:
        raise AnetError(
            Reason.AUTHORIZATION_EXPIRED,
            "The order is not of the last five minutes; check the clock, and give it again.",
        )


def require_funds(balance: int, amount: int) -> None:
    if balance < amount:
        raise AnetError(
            Reason.INSUFFICIENT_FUNDS,
            f"The node has {balance:,} credits and needs {amount:,}; ask the hub's admin for more.",
        )


def _is_new(before: int | None, amount: int, reference: str) -> bool:
    if before not in (None, amount):
        raise AnetError(
            Reason.MESSAGE_ID_REUSED,
            f"The reference {reference!r} is booked already, for {before:,}; choose a new one.",
        )
    return before is None


def _account_holder(node: NodeRecord) -> str:
    if node.aid is None:
        raise AnetError(Reason.NOT_FOUND, f"{node.alias} is an outside worker, and has no credit.")
    return node.aid
