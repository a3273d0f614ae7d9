"""All of the hub's tables behind one object."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from hub.store.accounts.audit import AuditStore
from hub.store.accounts.invites import InviteStore
from hub.store.accounts.networks import NetworkStore
from hub.store.accounts.removal import AccountRemoval
from hub.store.accounts.tokens import TokenStore
from hub.store.accounts.users import UserStore
from hub.store.approvals import ApprovalStore
from hub.store.clock_repair import FutureTimes
from hub.store.commhub import CompletionStore
from hub.store.engines.base import Engine
from hub.store.engines.database_url import DatabaseUrl, require_driver
from hub.store.engines.sqlite.engine import SqliteEngine
from hub.store.events.log import EventLog
from hub.store.events.reader import EventStore
from hub.store.messages import MessageStore
from hub.store.nodes.profiles import ProfileStore
from hub.store.nodes.registry import NodeStore
from hub.store.nodes.renames import RenameStore
from hub.store.payments import LedgerStore
from hub.store.prune import PruningStore
from hub.store.reports import ReportStore
from hub.store.restore import RestoringStore
from hub.store.schedules import ScheduleStore
from hub.store.search.index import SearchStore
from hub.store.servers import HostStore
from hub.store.tasks.delegation import TrailStore, TreeStore
from hub.store.tasks.files import FileStore
from hub.store.tasks.pages import TaskPages
from hub.store.tasks.queries import TaskQueries
from hub.store.tasks.writes import TaskStore


class Store:
    def __init__(self, db: Engine) -> None:
        self.peers, self.listening, self.is_reachable = db.peers, db.listening, db.is_reachable
        self.problem = db.problem
        log = EventLog(db)
        self.events = EventStore(db)
        self.messages = MessageStore(db, log)
        self.tasks = TaskStore(db, log, self.messages)
        self.task_queries = TaskQueries(db)
        self.task_pages = TaskPages(db)
        self.nodes = NodeStore(db, log, self.tasks)
        self.trees = TreeStore(db, self.tasks)
        self.trails = TrailStore(db)
        self.approvals = ApprovalStore(db, self.tasks)
        self.reports = ReportStore(db, self.tasks)
        self.profiles = ProfileStore(db, self.nodes, self.tasks)
        self.future_times = FutureTimes(db)
        self.files = FileStore(db)
        self.ledger = LedgerStore(db)
        self.tokens = TokenStore(db)
        self.users = UserStore(db)
        self.networks = NetworkStore(db, self.nodes)
        self.invites = InviteStore(db)
        self.renames = RenameStore(db, self.nodes)
        self.completions = CompletionStore(db, self.tasks)
        self.schedules = ScheduleStore(db)
        self.hosts = HostStore(db)
        self.audit = AuditStore(db)
        self.search = SearchStore(db)
        self.account_removal = AccountRemoval(db, self.tasks, self.nodes)
        self.pruning = PruningStore(db)
        self.restoring = RestoringStore(db)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, place: Path | DatabaseUrl) -> AsyncIterator["Store"]:
        async with _engine(place) as db:
            yield cls(db)


def _engine(place: Path | DatabaseUrl) -> contextlib.AbstractAsyncContextManager[Engine]:
    if isinstance(place, Path):
        return SqliteEngine.open(place)
    require_driver()
    from hub.store.engines.postgres.engine import PostgresEngine

    return PostgresEngine.open(place)
