"""A client and hub that answer from the fixed records."""

import asyncio

from anet_tui.client.options import Options, changed, options_of
from anet_tui.daemon.options import ABOUT_HUB
from anet_tui.settings import ServerConfig
from hub.protocol.accounts.models import (
    Account,
    AccountList,
    AuditPage,
    AuditRow,
    Invite,
    Member,
    Network,
    TokenInfo,
    Whoami,
)
from hub.protocol.approvals import Rule
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.messages import MessagePage
from hub.protocol.nodes.inbound import Inbound
from hub.protocol.payments.ledger import Balance
from hub.protocol.reports import DailyUsage, Period
from hub.protocol.search import Excerpt, Hit, SearchPage
from hub.protocol.servers import RANGES, ServerHealth
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Chunk, Step, TaskPage
from node.control.models import Erased
from tests.anet_tui.tui.records import (
    AID,
    AUDIT,
    GATEWAY,
    GATEWAY_OFF,
    MESSAGES,
    NODES,
    NOW,
    SCHEDULES,
    SERVERS,
    TASKS,
    ago,
    bucket,
)


class Records:
    def __init__(self, nodes=NODES, tasks=TASKS, permissions=()):
        self.hub = self.accounts = self.daemon = self.gateway = self
        self._nodes, self._tasks, self._permissions = nodes, tasks, permissions

    async def local_data(self, node):
        return Erased(conversations=3)

    async def follow(self):
        yield Event(id="1", kind="reset")
        await asyncio.Event().wait()

    async def events(self, after):
        yield Event(id=after, kind="ready")

    async def changes(self):
        yield GATEWAY if self._nodes else GATEWAY_OFF
        await asyncio.Event().wait()

    async def schedules(self):
        return SCHEDULES

    async def schedule(self, schedule_id):
        return next(each for each in SCHEDULES if each.id == schedule_id)

    async def whoami(self):
        names = {"username": "admin", "network": "home-lab"}
        return Whoami(**names, user_id="me", hub_admin=True, network_id="net", role="owner")

    async def nodes(self):
        return self._nodes

    async def node_logs(self, node, lines):
        return "2026-03-14 07:00:00 Started\n2026-03-14 09:29:40 task 7f3a91c2 from admin started"

    async def tasks(self, wanted):
        found = [
            task
            for task in self._tasks
            if (wanted.node or wanted.context_id) in (None, task.node)
            and task.state in (wanted.state or State)
        ]
        return TaskPage(tasks=found[: wanted.limit], next_cursor=None)

    async def task(self, task_id):
        return next(task for task in self._tasks if task.id == task_id)

    async def approvals(self):
        return self._permissions

    async def approval(self, approval_id):
        return next(asked for asked in self._permissions if asked.id == approval_id)

    async def rules(self):
        made = {"node": "coder", "created_at": NOW, "wildcard": True}
        return [
            Rule(**made, id="1", kind="command", pattern="pytest *", context_id=None),
            Rule(**made, id="2", kind="edit", pattern="/srv/shop/src/*", context_id="coder"),
        ]

    async def change_inbound(self, node, change):
        return Inbound(peers={"2": "trust"} if node == "coder" else {})

    async def balance(self, query):
        return Balance(aid="aid", network="hub", balance=0, held=0, entries=[], next_cursor=None)

    async def status(self):
        return {"nodes": [{"aid": "aid"}, {"aid": AID}]}

    async def usage(self, days):
        return [
            DailyUsage(
                day=ago(86_400 * n).date(),
                node="coder",
                node_id="coder",
                tasks=3 + n,
                input_tokens=310_000 * (n + 1),
                output_tokens=8_200,
                cost=1.82 * (n + 1),
            )
            for n in range(3 if self._nodes else 0)
        ]

    async def output(self, task_id):
        yield Chunk(text="I will use `compare_digest`.")
        yield Chunk(step=Step(id="1", title="Edit src/auth.py", status="running"))
        await asyncio.Event().wait()

    async def messages(self, wanted):
        return MessagePage(messages=MESSAGES, next_cursor=None)

    async def message(self, message_id):
        return next(message for message in MESSAGES if message.id == message_id)

    async def remove_rule(self, rule_id):
        raise AnetError(Reason.WRONG_STATE, "The records are fixed.")

    cancel = remove_rule

    async def servers(self):
        return SERVERS

    async def server_health(self, server_id):
        history = {
            span: [bucket(n * step, n) for n in range(min(minutes // step, 20))]
            for span, (minutes, step) in RANGES.items()
        }
        return ServerHealth(server=next(s for s in SERVERS if s.id == server_id), history=history)

    async def members(self, network_id):
        people = [
            ("me", "admin", None, "owner"),
            ("2", "mei", "林美", "admin"),
            ("3", "ci", None, "viewer"),
        ]
        return [
            Member(user_id=id, username=user, display_name=name, role=role, joined_at=ago(90_000))
            for id, user, name, role in people
        ]

    async def all(self):
        rows = [("admin", 3 << 30, None), ("bob", 420 << 20, 2 << 30), ("eve", 2 << 30, 2 << 30)]
        accounts = [
            Account(
                user_id=name,
                username=name,
                hub_admin=name == "admin",
                disabled=name == "eve",
                nodes=2,
                sponsor=None,
                created_at=ago(600),
                used=used,
                quota=quota,
            )
            for name, used, quota in rows
        ]
        return AccountList(accounts=accounts, default_quota=2 << 30)

    async def invites(self, network_id):
        made = {
            "network_id": "net",
            "created_by": "admin",
            "created_by_id": "me",
            "created_at": ago(600),
        }
        return [
            Invite(
                **made, invite_id="i_1", role="member", uses=1, max_uses=5, expires_at=ago(-600_000)
            ),
            Invite(**made, invite_id="i_2", role=None, uses=0, max_uses=1, expires_at=ago(-3_000)),
        ]

    async def tokens(self):
        tokens = [
            ("login", "user", None),
            ("node:coder", "network", "net"),
            ("nightly build", "full", "net"),
        ]
        return [
            TokenInfo(
                token_id=f"tok_{n}",
                name=name,
                scope=scope,
                network_id=network,
                current=not n,
                created_at=ago(90_000),
                last_used_at=ago(400 * n),
            )
            for n, (name, scope, network) in enumerate(tokens)
        ]

    async def audit_log(self, wanted):
        rows = [
            AuditRow(
                **dict.fromkeys(("user_id", "target_type", "target_id", "network_id")),
                id=100 - n,  # The newest has the highest.
                username=user,
                action=action,
                detail=detail,
                ip="192.0.2.7",
                created_at=ago(700 * n),
            )
            for n, (user, action, detail) in enumerate(AUDIT, 1)
        ]
        return AuditPage(logs=rows, next_cursor=None)

    async def networks(self):
        usual = {"owner_id": "me", "open_content": False, "created_at": NOW, "updated_at": NOW}
        return [
            Network(
                **usual,
                network_id="net",
                network_name="home-lab",
                member_role="owner",
                description=None,
            ),
            Network(
                **usual,
                network_id="shop",
                network_name="shop",
                member_role="viewer",
                description="The web shop's agents",
            ),
        ]

    async def activity(self, query):
        def done(n):
            spent = {"tokens": 900 * (n % 5), "cost": 0.04 * (n % 5)}
            return {"completed": n * 7 % 11, "failed": int(n % 9 == 0), **spent}

        return [
            Period(
                start=ago(60 * query.minutes * (query.periods - 1 - n)),
                **done(n) if self._tasks else {},
            )
            for n in range(query.periods)
        ]

    async def search(self, query):
        hits = [
            Hit(
                **task.model_dump(include={"id", "sender", "state", "title", "created_at"}),
                kind="task",
                to=task.node,
                found_in="text",
                excerpt=Excerpt(before=before, match=match, after=after),
            )
            for task in self._tasks
            for before, match, after in [task.text.partition(query.words)]
            if match
        ]
        return SearchPage(hits=hits, next_cursor=None, indexing=False)

    async def lines(self, path):
        yield "{}"
        await asyncio.Event().wait()

    async def request(self, method, path, json=None, params=None):
        if path == "/channels":
            return []
        server = ServerConfig(port=9200)
        options = options_of(server, ABOUT_HUB, ServerConfig.model_fields.keys() - ABOUT_HUB.keys())
        return Options(options=options, problems=changed(server, json["typed"])[1])


class Nothing(Records):
    """A new home."""

    def __init__(self):
        super().__init__(nodes=[], tasks=[])

    async def _none(self, *arguments):
        return []

    rules = invites = tokens = servers = schedules = _none

    async def messages(self, wanted):
        return MessagePage(messages=[], next_cursor=None)

    async def audit_log(self, wanted):
        return AuditPage(logs=[], next_cursor=None)

    async def members(self, network_id):
        return (await super().members(network_id))[:1]

    async def networks(self):
        return (await super().networks())[:1]
