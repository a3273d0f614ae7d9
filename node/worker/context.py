"""The agent and the shared services that a run uses."""

from dataclasses import dataclass
from logging import Logger
from pathlib import Path

from hub.client.link import HubLink
from node.config.models import NodeConfig
from node.identity.notary import Notary
from node.processes.supervisor import NodeProcesses
from node.profile import PublishedProfile
from node.runtimes.a2a.remote_tasks import RemoteTasks
from node.runtimes.base import Runtime
from node.worker.channel_tools import ChannelTools
from node.worker.journal import Journal


@dataclass(frozen=True)
class NodeAgent:
    config: NodeConfig
    runtime: Runtime


@dataclass(frozen=True)
class RunContext:
    """The services shared by all of a node's runs."""

    journal: Journal
    processes: NodeProcesses
    log: Logger
    tools_url: str
    env: dict[str, str]
    """What lets an agent's own `anet` find this home and network."""
    link: HubLink
    notary: Notary
    profile: PublishedProfile
    files_root: Path
    """Holds the files of runs, away from the node's keys."""
    channel_tools: ChannelTools
    remote_tasks: RemoteTasks
