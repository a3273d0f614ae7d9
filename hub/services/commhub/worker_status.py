"""Record the heartbeats of external workers, which anet does not run."""

import asyncio
import json

from hub.protocol.accounts.models import Role
from hub.protocol.commhub import WorkerReport
from hub.protocol.errors import Reason
from hub.protocol.servers import HostReport, HostSample, ProcessSample
from hub.protocol.tasks.lifecycle import Move, State
from hub.protocol.tasks.models import TaskFilter
from hub.services import access
from hub.services.callers import Caller
from hub.services.commhub.worker_tasks import WorkerTasks
from hub.services.events.bus import Bus, Reported
from hub.services.nodes.presence import Presences
from hub.services.servers import Servers
from hub.services.tasks.moves import MovePlan
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange

_OUTPUT_KEPT = 4_000
_RUNTIMES = {
    "claude-code": "claude-code-cli",
    "agent-node:claude": "claude-agent-sdk",
    "agent-node:codex": "codex-sdk",
    "http-api": "http-api",
}
_STATUS = {"working": "working", "blocked": "working", "waiting_input": "working", "error": "error"}


class WorkerStatus:
    def __init__(
        self, store: Store, bus: Bus, presences: Presences, servers: Servers, work: WorkerTasks
    ) -> None:
        self._store = store
        self._bus = bus
        self._presences = presences
        self._servers = servers
        self._work = work

    async def report(
        self,
        caller: Caller,
        report: WorkerReport,
        host: HostSample | None = None,
        process: ProcessSample | None = None,
    ) -> None:
        caller.require_role(Role.MEMBER)
        node = await self._store.nodes.get(caller.as_node())
        known = node.report or {}
        if known.get("resume_id", report.resume_id) != report.resume_id:
            known = {}
            await self._interrupt_fetched(caller)
        said = known | report.model_dump(include=set(WorkerReport.model_fields), exclude_none=True)
        said["output"] = said.get("output") and said["output"][:_OUTPUT_KEPT]
        hostname = (host and host.hostname) or report.hostname or node.host
        agent = said.get("agent") or ""
        columns = {
            "report": json.dumps(said),
            "status": _STATUS.get(report.status, "idle"),
            "runtime": next((v for k, v in _RUNTIMES.items() if agent.startswith(k)), None),
            "model": said.get("model"),
            "workdir": said.get("project_dir"),
            "host": hostname,
        }
        if process:
            columns["process"] = process.model_dump_json()
        await self._presences.heard(node.id, columns, online=report.status != "offline")
        if host:
            named = host.model_copy(update={"hostname": hostname})
            await self._servers.record(caller, HostReport(host=named))
        if report.status == "working" and report.task:
            heartbeat = (known.get("status"), known.get("task")) == (report.status, report.task)
            await self._work.working_on(caller, report.task, heartbeat)
        reported = Reported(node.id, node.alias, report, host, process)
        for topic in (node.id, node.network_id):
            self._bus.share(topic, reported)

    async def set_idle(self, caller: Caller) -> None:
        said = (await self._store.nodes.get(caller.as_node())).report
        if said:
            await self.report(caller, WorkerReport(resume_id=said["resume_id"], status="idle"))

    async def _interrupt_fetched(self, caller: Caller) -> None:
        """Fail the tasks that the worker fetched before it restarted. It will not answer them."""
        fetched = [State.ACCEPTED, State.RUNNING]
        detail = "The worker restarted while it had this task."

        def decide(task: TaskRecord) -> TaskChange | None:
            if task.state not in fetched or task.node_id != caller.node_id:
                return None
            return MovePlan.of(task, "hub").move(Move.FAIL, Reason.INTERRUPTED, detail).change()

        scope, wanted = access.scope_of(caller), TaskFilter(state=fetched, limit=500)
        while tasks := await self._store.task_pages.page(scope, wanted, caller.node_id, None):
            await asyncio.gather(*(self._store.tasks.change(task.id, decide) for task in tasks))
