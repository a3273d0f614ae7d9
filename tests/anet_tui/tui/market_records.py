"""Fixed records of a network that buys and sells, for the pictures."""

from hub.protocol.errors import AnetError, Reason
from hub.protocol.payments.ledger import Balance, LedgerEntry
from node.control.models import SpendingReport
from node.payments.limits import SpendingPolicy, Spent
from tests.anet_tui.tui.records import NODES, ago, task
from tests.anet_tui.tui.stand_in import Records

TRADERS = [
    node.model_copy(update={"aid": node.aid[:-1] + letter})
    for node, letter in zip(NODES[:2], "ab", strict=True)
]
CODER, DIGEST = (node.aid for node in TRADERS)
CALL = '{"skill":"summarize","args":{"repo":"shop"}}'
TERMS = {"skill": "summarize", "sender": "coder", "sender_id": CODER, "node_aid": DIGEST}
QUOTED = task(
    "e85f4b1d", "digest", CALL, "input-required", 30, price=25, pay_state="required", **TERMS
)
PAID = task("d74e3a0c", "digest", CALL, "completed", 300, price=12, pay_state="released", **TERMS)


def entry(seq, age, kind, change, held_change, peer=None):
    about = {"peer": peer, "task_id": peer and PAID.id, "reference": None if peer else "march"}
    return LedgerEntry(
        seq=seq, at=ago(age), kind=kind, change=change, held_change=held_change, **about
    )


ENTRIES = {
    "coder": [
        entry(3, 258, "release", 0, -12, DIGEST),
        entry(2, 299, "hold", -12, 12, DIGEST),
        entry(1, 90_000, "grant", 140, 0),
    ],
    "digest": [entry(3, 258, "release", 12, 0, CODER)],
}


class MarketRecords(Records):
    def __init__(self):
        super().__init__(TRADERS, [QUOTED, PAID])
        self.market = self

    async def status(self):
        return {"nodes": [{"aid": CODER}]}

    async def entry(self, aid):
        raise AnetError(Reason.NOT_FOUND, "digest has published no card.")

    async def balance(self, query):
        entries = ENTRIES[query.node]
        funds = {"balance": sum(each.change for each in entries), "held": 0}
        return Balance(aid="aid", network="hub", **funds, entries=entries, next_cursor=None)

    async def spending(self, node, days):
        limits = {"auto_max": 5, "agent_max": 15, "agent_daily_max": 20, "explicit_max": 20}
        amounts = [12, 31, 8, 0, 0, 22, 40, 17, 1, 9, 0, 0, 26, 14]
        return SpendingReport(
            policy=SpendingPolicy(**limits, daily_max=50, payees=[DIGEST]),
            days={ago(86_400 * n).date(): Spent(each, each) for n, each in enumerate(amounts)},
        )
