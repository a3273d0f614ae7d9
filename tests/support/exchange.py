"""A real hub and a real wallet, with a played seller and a network that has mishaps."""

import contextlib
import contextvars
import sqlite3
from dataclasses import dataclass
from datetime import date
from unittest.mock import patch

from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.cards import make_card
from hub.protocol.identity.signing import content_id
from hub.protocol.nodes.directory import Listing, NodeProfile
from hub.protocol.nodes.inbound import InboundPolicy
from hub.protocol.payments.skills import Offer, Terms
from hub.services.payments import ledger
from node.config.folder import NodeFolder
from node.identity.notary import Notary
from node.payments.limits import SpendingPolicy
from node.payments.wallet import Wallet
from node.worker.journal import Journal
from tests.support.hub import TestHub

PRICES = {"cheap": 2, "dear": 5}
MISHAPS = ("request lost", "reply lost", "turned away", "late")

paying_as = contextvars.ContextVar("paying_as", default="auto")


@dataclass(frozen=True)
class Signing:
    """How things stood when the wallet first showed an authorization."""

    tier: str
    day: date
    policy: SpendingPolicy


class Exchange:
    def __init__(self, folder):
        self.folder, self.day, self.mishap = folder, date(2030, 1, 1), None
        self.policy, self.signings = SpendingPolicy(), {}
        self._hub_side, self._buyer_side = contextlib.AsyncExitStack(), contextlib.AsyncExitStack()

    async def open(self):
        await self._open_hub()
        self.buyer = await self.hub.node("buyer", await self.hub.user("sam"))
        self.seller = await self.hub.node("seller")
        offers = {name: Offer(price=price) for name, price in PRICES.items()}
        terms = {name: Terms(price=price) for name, price in PRICES.items()}
        identity, url = self.seller.identity, "http://hub.example/a2a/x"
        card = make_card(identity.signer(), "seller", Listing(), url, "1", offers)
        profile = {"card": card, "published": True, "gatekeeping": InboundPolicy(skills=terms)}
        await self.seller.link.publish(NodeProfile(key_log=identity.key_log, **profile))
        await self.restart_buyer()

    async def _open_hub(self):
        self.hub = await self._hub_side.enter_async_context(TestHub.open(self.folder))
        self._books = sqlite3.connect(self.folder / "hub.db")
        self._hub_side.callback(self._books.close)

    async def aclose(self):
        await self._buyer_side.aclose()
        await self._hub_side.aclose()

    async def restart_hub(self):
        await self._hub_side.aclose()
        await self._open_hub()
        for node in (self.buyer, self.seller):
            node.link = self.hub.admin.node_link(node.token)

    async def restart_buyer(self):
        await self._buyer_side.aclose()
        folder = NodeFolder(self.folder)
        calendar = self._buyer_side.enter_context(patch("node.payments.wallet.date"))
        calendar.fromtimestamp = lambda seconds: self.day
        journal = await self._buyer_side.enter_async_context(Journal.open(folder))
        self.notary = Notary(self.buyer.identity, journal)
        self.wallet = Wallet(folder, _UnsureLink(self), journal, self.notary, lambda: None)

    @property
    def as_buyer(self):
        return self.hub.client(self.buyer.token)

    def rows(self, sql):
        """Straight from the hub's file, past all of its code."""
        return self._books.execute(sql).fetchall()


class _UnsureLink:
    def __init__(self, exchange):
        self._exchange = exchange

    def __getattr__(self, name):
        return getattr(self._exchange.buyer.link, name)

    async def pay(self, task_id, jws):
        exchange, mishap = self._exchange, self._exchange.mishap
        signing = Signing(paying_as.get(), exchange.day, exchange.policy)
        exchange.signings.setdefault(content_id(jws.encode()), signing)
        if mishap == "turned away":
            raise AnetError(Reason.FOREIGN_HOST, "The hub does not answer to this name.")
        if mishap != "request lost":
            await exchange.buyer.link.pay(task_id, jws)
        if mishap in ("request lost", "reply lost"):
            raise AnetError(Reason.HUB_UNREACHABLE, "No answer came.")


@contextlib.contextmanager
def suffering(exchange, mishap):
    window = -3600 if mishap == "late" else ledger.AUTHORIZATION_SECONDS
    with (
        patch.object(exchange, "mishap", mishap),
        patch.object(ledger, "AUTHORIZATION_SECONDS", window),
    ):
        yield
