"""One node in the daemon. It stays connected when stopped or broken, to report its status."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hub.client.link import HubLink
from hub.protocol.errors import AnetError
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.nodes.models import NodeAction, Presence
from hub.protocol.tasks.models import Chunk
from hub.protocol.tasks.work import Answer, NodeRequest
from hub.support.background import Background, failing, spawn
from node.config.definition import prepare, require_place
from node.config.folder import NodeFolder
from node.config.models import NodeConfig
from node.connection import HubConnection
from node.home import Home
from node.identity.notary import Notary
from node.logs import NodeLogFile, tail
from node.pause.holds import Holds, MachineHolds
from node.processes.supervisor import NodeProcesses
from node.profile import PublishedProfile
from node.runtimes.a2a.remote_tasks import RemoteTasks
from node.runtimes.catalog import runtime_info
from node.worker.context import ChannelTools, NodeAgent, RunContext
from node.worker.failures import unexpected
from node.worker.journal import Journal
from node.worker.loop import Worker
from node.workspace.unsent import files_root

_LOG_BATCH_CHARACTERS = 256 * 1024
_REPORT_SECONDS = 5


@dataclass(frozen=True)
class HubAddresses:
    tools_url: str
    """Where this machine's agents find the hub's MCP server."""
    public_url: str
    """Where others reach the hub, as a node's card tells them."""


class MachineContext(NamedTuple):
    """What all nodes of one daemon share."""

    home: Home
    addresses: HubAddresses
    holds: MachineHolds
    channel_tools: ChannelTools


def _has_place(config: NodeConfig) -> bool:
    try:
        require_place(config)
    except (AnetError, OSError):
        return False
    return True


class RunningNode:
    def __init__(
        self,
        machine: MachineContext,
        folder: NodeFolder,
        link: HubLink,
        journal: Journal,
        processes: NodeProcesses,
    ) -> None:
        home, addresses = machine.home, machine.addresses
        self._log = logging.Logger(folder.alias, logging.INFO)
        self._log_file = NodeLogFile(folder.log_file)
        self._log.addHandler(self._log_file)
        self.config: NodeConfig | None = None
        self._unloadable: AnetError | None = None
        self._unplaced: NodeConfig | None = None
        """Its definition, if that could not be loaded while its folder or program was gone."""
        self.processes = processes
        credentials = folder.credentials()
        env = {
            "ANET_HOME": str(home.path),
            "ANET_NETWORK_ID": credentials.network_id if credentials else "",
        }
        self.notary = Notary(folder.identity(), journal)
        self.profile = PublishedProfile(folder, link, self.notary, addresses.public_url)
        self.link = link
        self.holds = Holds(machine.holds, folder, self._hold_changed)
        self.remote_tasks = RemoteTasks(folder, journal, link, self._log)
        self.context = RunContext(
            journal,
            processes,
            self._log,
            addresses.tools_url,
            env,
            link,
            self.notary,
            self.profile,
            files_root(home, self.notary.signer.aid),
            machine.channel_tools,
            self.remote_tasks,
        )
        self.worker = Worker(folder, self.context, self.holds)
        self.connection = HubConnection(
            link,
            self.presence,
            self._introduce,
            self._inbox_changed,
            self._learn_alias,
            self._set_paused,
            self._answer,
        )
        self._home = home
        self._folder = folder
        self._journal = journal
        self._changing = asyncio.Lock()
        self._troubled_reviews = 0
        self._told_trouble: str | None = ""
        self.background = Background(self._log)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.worker.reporting.recover()
        await self.remote_tasks.load()
        try:
            self.holds.open()
            self._load()
            self.background.keep(self.worker.work_forever, "Taking tasks")
            self.background.keep(self.connection.attend, "The connection to the hub")
            self.background.keep(self.remote_tasks.cancel_unwanted, "Canceling remote tasks")
            yield
        finally:
            async with self._changing, self.background:
                with contextlib.closing(self.holds):
                    await self.worker.halt("The daemon was stopped")

    @property
    def problem(self) -> AnetError | None:
        """The error that keeps the node from working. None if it was only stopped."""
        return self.worker.triage.problem if self.worker.agent else self._unloadable

    @property
    def trouble(self) -> AnetError | None:
        """The node's `problem`, or else a failure that has lasted for more than one review."""
        return self.problem or (self._failure() if self._troubled_reviews > 1 else None)

    def _failure(self) -> AnetError | None:
        if problem := self._journal.file.health.problem:
            return problem
        if problem := self.worker.reporting.problem:
            return AnetError(
                problem.reason, f"A result waits for the hub. {problem.message}", **problem.facts
            )
        for loop in failing():
            if loop.owner is self.background:
                problem = loop.problem()
                advice = problem.message.replace("`anet logs`", f"`anet logs {self._folder.alias}`")
                return AnetError(problem.reason, advice, **problem.facts)
        return None

    def review(self) -> None:
        """Tell the hub if `trouble` has changed. Call it every few seconds."""
        if self._may_load_again():
            self._load()
            self._told_trouble = None
        failed = self._failure() and not self.connection.problem  # An outage is shown as such.
        self._troubled_reviews = self._troubled_reviews + 1 if failed else 0
        said = str(self.trouble) if self._troubled_reviews > 1 else ""
        if said != self._told_trouble and not self.connection.problem:
            self._told_trouble = said
            self.background.start(self._report(), "Reporting to the hub")

    def _may_load_again(self) -> bool:
        """As when its disk was mounted after the daemon had started."""
        if self.worker.agent or self._changing.locked():
            return False
        return self._unplaced is not None and _has_place(self._unplaced)

    def look(self) -> None:
        """Check now that its working directory and its program are there."""
        if self.worker.agent:
            self.worker.triage.look(self.worker.agent.config)

    def presence(self) -> Presence:
        config, problem, worker = self.config, self.trouble, self.worker
        ready: Literal["idle", "paused"] = "paused" if worker.frozen else "idle"
        return Presence(
            status="error" if problem else ready if worker.agent else "stopped",
            detail=problem.message[:4_000] if problem else None,
            host=socket.gethostname() or None,
            runtime=config.runtime if config else None,
            model=config.model if config else None,
            workdir=str(config.workdir) if config else None,
            concurrency=config.concurrency if config else 1,
            hold=self.holds.own,
        )

    async def control(self, action: NodeAction) -> None:
        async with self._changing:
            if action != "stop" and self._journal.file.health.problem:
                await self._journal.file.check()
            if action != "start" or not self.worker.agent:
                self._folder.set_stopped(action == "stop")
                await self.worker.halt("The node was stopped")
                self._load()
            self.worker.triage.start_afresh()
            self.look()
        await self.profile.publish_soon()
        await self._report()
        if self.problem:
            raise self.problem.bare()

    async def _introduce(self) -> None:
        await self.worker.reporting.set_aside_foreign()
        await self.profile.publish()

    async def _report(self) -> None:
        try:
            async with asyncio.timeout(_REPORT_SECONDS):
                await self.connection.report()
        except (AnetError, TimeoutError):
            self._told_trouble = None  # So the next review reports again.

    def _set_paused(self, paused: bool) -> None:
        if paused != self.holds.paused:
            self._log.info("Paused" if paused else "Resumed")
        self.holds.paused = paused
        self.worker.set_paused(paused)

    def _inbox_changed(self) -> None:
        self.worker.wake()
        self.remote_tasks.wake()

    def _hold_changed(self) -> None:
        self.worker.wake()
        self.background.start(self._report(), "Reporting to the hub")

    def _load(self) -> None:
        """Reload the node's config, and accept tasks unless it is stopped or broken."""
        self._unloadable, self._unplaced, stopped = None, None, self._folder.stopped
        try:
            self.config = self._folder.config()
            self.profile.runtime = runtime_info(self.config.runtime)
            if not stopped:
                self.profile.inbound()
                self.profile.listing()
                self.profile.skills()
                config = self.config.resolved(self._folder.secrets())
                self._unplaced = None if _has_place(config) else config
                self.worker.agent = NodeAgent(config, prepare(self._home, config))
                self.holds.use(config)
                self.worker.wake()
        except Exception as error:
            if not isinstance(error, AnetError):
                self._log.exception("It could not be started")
            self.worker.agent = None
            self._unloadable = None if stopped else unexpected(error, "starting the node")
        self._log.info("%s", self._unloadable or ("Stopped" if stopped else "Started"))

    def _learn_alias(self, alias: str) -> None:
        """Rename the folder to the hub's alias. Each connect repeats this, so a crash is safe."""
        self.background.start(self._move_folder(alias), "Renaming its folder")

    async def _move_folder(self, alias: str) -> None:
        async with self._changing:
            if alias == self._folder.alias:
                return
            try:
                async with self._journal.file.set_aside():
                    self._folder.rename(alias)
                    self._log_file.move_to(self._folder.log_file)
                self._log.info("Renamed to %s", alias)
                await self.profile.publish_soon()
            except (AnetError, OSError) as error:
                self._log.warning("Renamed to %r, but: %s", alias, error)

    async def _answer(self, request: NodeRequest) -> None:
        last = Answer()
        if request.action == "output":
            await self._stream_output(request)
        elif request.action == "try_again":
            self.holds.try_again()
            await self._report()
        elif request.action == "logs":
            text = tail(self._folder.log_file, request.lines)
            for start in range(0, len(text), _LOG_BATCH_CHARACTERS):
                chunk = Chunk(text=text[start : start + _LOG_BATCH_CHARACTERS])
                await self.link.answer(request.id, Answer(chunks=[chunk], done=False))
        else:
            try:
                if request.action == "inbound":
                    inbound = await self.profile.change_inbound(request.inbound or InboundChange())
                    last = Answer(chunks=[Chunk(text=inbound.model_dump_json())])
                else:  # A dropped connection must not leave a restart half done.
                    control = self.control(request.action)
                    await asyncio.shield(spawn(control, f"`{request.action}`", self._log))
            except AnetError as error:
                last = Answer(reason=error.reason, detail=error.message[:4_000])
        await self.link.answer(request.id, last)

    async def _stream_output(self, request: NodeRequest) -> None:
        output = self.worker.outputs.get(request.attempt) if request.attempt else None
        if output is None:
            return
        async with contextlib.aclosing(output.follow()) as batches:
            async for chunks in batches:
                if not await self.link.answer(request.id, Answer(chunks=chunks, done=False)):
                    return
