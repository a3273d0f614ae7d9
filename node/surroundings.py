"""What a run works with."""

from dataclasses import dataclass
from logging import Logger
from pathlib import Path

from hub.client.link import HubLink
from node.config import NodeConfig
from node.journal import Journal
from node.lending import Lending
from node.processes.supervisor import NodeProcesses
from node.public import PublishedProfile
from node.runtimes.a2a.remote_tasks import RemoteTasks
from node.runtimes.base import Runtime
from node.trust.notary import Notary


@dataclass(frozen=True)
class NodeAgent:
    config: NodeConfig
    runtime: Runtime


@dataclass(frozen=True)
class RunContext:
    """What all of a node's runs share."""

    journal: Journal
    processes: NodeProcesses
    log: Logger
    tools_url: str
    env: dict[str, str]
    """What lets an agent's own `anet` find this home and network."""
    link: HubLink
    notary: Notary
    public: PublishedProfile
    files_root: Path
    """Holds the files of runs, away from the node's keys."""
    lending: Lending
    remote_tasks: RemoteTasks
