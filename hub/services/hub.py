"""The hub: all services connected to one store, and their periodic jobs."""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from argon2 import PasswordHasher

from hub.services.accounts.admin import Administration
from hub.services.accounts.api_tokens import ApiTokens
from hub.services.accounts.audit import Audit
from hub.services.accounts.authentication import Authenticator
from hub.services.accounts.invites import Invites
from hub.services.accounts.networks import Networks
from hub.services.accounts.passwords import Passwords
from hub.services.accounts.users import Accounts
from hub.services.approvals.service import Approvals
from hub.services.commhub.worker_status import WorkerStatus
from hub.services.commhub.worker_tasks import WorkerTasks
from hub.services.events.bus import Bus
from hub.services.events.cluster import Cluster
from hub.services.events.stream import Events
from hub.services.health import Health
from hub.services.messages.service import Messages
from hub.services.nodes.forwarding import NodeRequests
from hub.services.nodes.pause import Pauses
from hub.services.nodes.presence import Presences
from hub.services.nodes.profiles import Profiles
from hub.services.nodes.registry import NodeRegistry
from hub.services.nodes.renames import Renames
from hub.services.payments.ledger import Ledger
from hub.services.payments.quotes import Payments
from hub.services.prune import Pruner
from hub.services.reports import Reports
from hub.services.restore.restored_hub import prepare_if_from_a_dump
from hub.services.schedules import Schedules
from hub.services.search import SearchService
from hub.services.servers import Servers
from hub.services.tasks.bulk import Bulk
from hub.services.tasks.deadlines import Deadlines
from hub.services.tasks.deadlock import TaskWaits
from hub.services.tasks.delegation import TreeLimits
from hub.services.tasks.files import Files
from hub.services.tasks.remarks import Remarks
from hub.services.tasks.retries import Retries
from hub.services.tasks.send import SendService
from hub.services.tasks.service import Tasks
from hub.services.tasks.work import NodeWork
from hub.store.engines.database_url import DatabaseUrl
from hub.store.records import StoredEvent
from hub.store.store import Store
from hub.support.background import Background
from hub.support.clock import TICK_SECONDS, AwakeClock

log = logging.getLogger(__name__)

Chore = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class HubOptions:
    invite_only: bool = True
    clock: AwakeClock = field(default_factory=AwakeClock)
    hasher: PasswordHasher = field(default_factory=PasswordHasher)
    tree_limits: TreeLimits = field(default_factory=TreeLimits)


class Hub:
    """All of the hub's services. `Hub.open` connects them to a database and starts their jobs."""

    def __init__(self, store: Store, options: HubOptions) -> None:
        clock, cluster = options.clock, Cluster(store.peers)
        self._background = Background(log)
        self.bus = bus = Bus(cluster)
        self.database_is_reachable = store.is_reachable
        self.health = Health(store, self._background)
        self.authenticator = tokens = Authenticator(store, bus)
        self.audit = Audit(store)
        self.api_tokens = ApiTokens(store, tokens)
        self.networks = Networks(store, tokens)
        self.invites = Invites(store, tokens, clock, cluster)
        self.accounts = Accounts(
            store,
            tokens,
            self.invites,
            Passwords(options.hasher),
            clock,
            cluster,
            options.invite_only,
        )
        self.administration = Administration(store, bus, tokens)
        self.registry = NodeRegistry(store, tokens)
        self.renames = Renames(store, bus, self.registry, tokens)
        self.tasks = Tasks(store, bus, self.registry)
        self.messages = Messages(store, self.registry)
        self.files = Files(store, self.tasks, self.registry)
        self.remarks = Remarks(store, self.tasks, self.files)
        self.retries = Retries(store, self.registry, self.tasks)
        self.bulk = Bulk(store, self.registry, self.tasks, self.retries)
        self.profiles = Profiles(store, self.registry)
        self.sending = SendService(
            store, self.registry, self.tasks, options.tree_limits, self.files, self.remarks
        )
        self.schedules = Schedules(store, bus, self.registry, self.sending)
        self.ledger = Ledger(store, bus, self.registry)
        self.payments = Payments(store, self.tasks, self.ledger)
        self.waits = TaskWaits(store, self.tasks, cluster)
        self.approvals = Approvals(store)
        self.reports = Reports(store)
        self.pruner = Pruner(store, bus)
        self.search = SearchService(store, self.registry)
        self.requests = NodeRequests(store, bus, self.registry, self.tasks)
        self.pauses = Pauses(store, self.registry, self.requests)
        self.presences = Presences(store, bus, self.requests, clock)
        self.servers = Servers(store, bus)
        self.work = NodeWork(store, self.presences, self.reports, self.files)
        self.worker_tasks = WorkerTasks(store, self.work)
        self.worker_status = WorkerStatus(
            store, bus, self.presences, self.servers, self.worker_tasks
        )
        self.events = Events(store, bus)
        self.deadlines = Deadlines(store, clock)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, database: Path | DatabaseUrl, options: HubOptions) -> AsyncIterator["Hub"]:
        async with Store.open(database) as store, store.listening(hub := cls(store, options)):
            await prepare_if_from_a_dump(store)
            await hub.presences.drop_those_of_ended_hubs()
            await hub.servers.prune()
            own = [(TICK_SECONDS, hub.presences.drop_silent), (60, hub.authenticator.store_uses)]
            if store.peers.possible:
                own.append((TICK_SECONDS, hub.authenticator.read_anew))
            sweeps = [(*sweep, lambda: store.peers.leading) for sweep in hub._sweeps(store)]
            async with hub._background as background:
                for seconds, chore, is_ours in [*((*job, lambda: True) for job in own), *sweeps]:
                    what = f"The hub's job `{chore.__name__}`"
                    background.every(seconds, partial(_do_if, is_ours, chore), what)
                try:
                    yield hub
                finally:
                    hub.bus.close()

    def _sweeps(self, store: Store) -> list[tuple[float, Chore]]:
        """List the periodic jobs that only the leader runs when hubs share a database."""
        sweeps: list[tuple[float, Chore]] = [
            (1, self.deadlines.expire_unfetched),
            (1, self.schedules.fire_due),
            (1, self.waits.reject_deadlocked),
            (30, self.schedules.correct_next_turns),
            (30, self.deadlines.correct_future_times),
            (30, self.deadlines.fail_overdue_calls),
            (30, self.deadlines.fail_unanswered),
            (30, self.search.index_backlog),
            (60, self.approvals.deny_forgotten),
            (60, self.deadlines.reject_unapproved),
            (60, self.deadlines.fail_unpaid),
            (3600, self.files.drop_unattached),
            (3600, self.servers.prune),
            (3600, self.events.drop_superseded),
        ]
        if store.peers.possible:
            sweeps.append((1, self.presences.drop_those_of_ended_hubs))
        return sweeps

    # What the store tells its listener.

    def announce(self, event: StoredEvent) -> None:
        self.bus.announce(event)

    async def hear(self, notice: str) -> None:
        await self.bus.cluster.hear(notice)

    def cut_off(self) -> None:
        self.authenticator.forget()
        self.bus.hang_up_all()


async def _do_if(is_ours: Callable[[], bool], chore: Chore) -> None:
    if is_ours():
        await chore()
