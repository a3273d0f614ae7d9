"""The context passed to each gateway method: the caller, and what it may access."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from hub.client.hub_client import HubClient
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.frames import Code, RpcError
from hub.protocol.base import Model, name_key
from hub.protocol.errors import AnetError
from node.config.models import NodeConfig
from node.fleet import Fleet
from node.gateway.connection_limits import ConnectionLimits
from node.gateway.conversations import Conversations
from node.gateway.folders import AllowedFolders
from node.gateway.grants import Grants
from node.gateway.open_prompts import OpenPrompts
from node.gateway.rights import GatewayCaller, open_to_all
from node.gateway.settings import GatewaySettings
from node.node import RunningNode
from node.runtimes.command.options import CliOptions


class Params(Model):
    """Base of method parameters. Accepts `pairCode` and `pair_code`, as aginx versions vary."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


@dataclass(frozen=True)
class GatewayState:
    """The state shared by all connections."""

    fleet: Fleet
    operator: Callable[[str | None], HubClient]
    """The hub as the operator, in a given network."""
    settings: GatewaySettings
    grants: Grants
    conversations: Conversations
    prompts: OpenPrompts


@dataclass(frozen=True)
class ExposedAgent:
    alias: str
    aid: str
    node: RunningNode
    config: NodeConfig
    hub: HubClient

    @property
    def options(self) -> CliOptions:
        return self.config.cli or CliOptions()

    def described(self) -> dict[str, str]:
        description = self.options.description or ""
        with contextlib.suppress(AnetError):
            description = self.node.profile.listing().description or description
        return {
            "id": self.alias,
            "name": self.options.name or self.alias,
            "description": description,
            "agent_type": self.options.agent_type or self.config.runtime,
        }


@dataclass
class CallContext:
    gateway: GatewayState
    caller: GatewayCaller
    limits: ConnectionLimits
    sessions: set[str] = field(default_factory=set)
    """Those used on this connection, which are all that an anonymous caller can list."""

    @property
    def line_limit(self) -> int:
        may_prompt = self.caller.authenticated or self.gateway.settings.access == "public"
        return frames.REQUEST_BYTES if may_prompt else frames.STRANGER_BYTES

    def sign_in(self, caller: GatewayCaller) -> None:
        self.limits.join_quota(caller.account)
        self.caller = caller

    def agents(self, method: str = "prompt") -> list[ExposedAgent]:
        found = []
        for member in self.gateway.fleet.members:
            node, aid = member.node, member.aid
            if node and node.config and aid and member.credentials and self.caller.reaches(aid):
                hub = self.gateway.operator(member.credentials.network_id)
                agent = ExposedAgent(member.folder.alias, aid, node, node.config, hub)
                access = agent.options.access or "public"
                if self.caller.authenticated or open_to_all(method, access):
                    found.append(agent)
        return found

    def agent(self, name: str) -> ExposedAgent:
        """Find an agent by alias or AID. One the caller may not use is reported as unknown."""
        name = name.partition("#")[0]  # A client may take an address's key for part of its path.
        for agent in self.agents():
            if name == agent.aid or name_key(name) == name_key(agent.alias):
                return agent
        raise RpcError(
            Code.UNKNOWN,
            f"There is no agent {name[:80]!r} for you here; "
            "`listAgents` names them, as does `anet ask URL --list`.",
        )

    def allowed_folders(self) -> AllowedFolders:
        home, roots = self.gateway.fleet.home, dict[str, Path]()
        for agent in self.agents():
            root = agent.config.workdir.resolve()
            its_own = root.is_relative_to(home.work) and root != home.work
            if its_own or not (root.is_relative_to(home.path) or home.path.is_relative_to(root)):
                roots[agent.alias] = root
        return AllowedFolders(roots)
