"""Merges two versions of a settings file, keeping only the access that both allow."""

from anet_tui.settings import ServerConfig
from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import Inbound
from node.config.models import NodeConfig
from node.gateway.settings import GatewaySettings
from node.payments.limits import LIMITS, SpendingPolicy
from node.skills.definition import Skills

_POLICIES = ["closed", "approve", "open"]
_PEER_LEVELS = ["deny", None, "allow", "trust"]
_GATEWAY_ACCESS = ["private", "protected", "public"]


def inbound(ours: Inbound, theirs: Inbound) -> Inbound:
    peers = {
        peer: min(ours.peers.get(peer), theirs.peers.get(peer), key=_PEER_LEVELS.index)
        for peer in theirs.peers | ours.peers
    }
    policy = min(ours.policy, theirs.policy, key=_POLICIES.index)
    kept = {peer: level for peer, level in peers.items() if level}
    return ours.model_copy(update={"policy": policy, "peers": kept})


def listing(ours: Listing, theirs: Listing) -> Listing:
    return ours.model_copy(update={"published": ours.published and theirs.published})


def skills(ours: Skills, theirs: Skills) -> Skills:
    return Skills(
        skills={
            name: skill.model_copy(update={"allow_only": skill.allow_only or later.allow_only})
            for name, skill in ours.skills.items()
            if (later := theirs.skills.get(name))
        }
    )


def spending(ours: SpendingPolicy, theirs: SpendingPolicy) -> SpendingPolicy:
    limits = {name: min(getattr(ours, name), getattr(theirs, name)) for name in LIMITS}
    return SpendingPolicy(**limits, payees=[each for each in ours.payees if each in theirs.payees])


def permissions(ours: NodeConfig, theirs: NodeConfig) -> NodeConfig:
    return ours.model_copy(
        update={
            "allowed_tools": [tool for tool in ours.allowed_tools if tool in theirs.allowed_tools],
            "skip_permissions": ours.skip_permissions and theirs.skip_permissions,
            "my_setup": ours.my_setup and theirs.my_setup,
        }
    )


def registration(ours: ServerConfig, theirs: ServerConfig) -> ServerConfig:
    return ours.model_copy(
        update={"open_registration": ours.open_registration and theirs.open_registration}
    )


def gateway(ours: GatewaySettings, theirs: GatewaySettings) -> GatewaySettings:
    return ours.model_copy(
        update={
            "on": ours.on and theirs.on,
            "access": min(ours.access, theirs.access, key=_GATEWAY_ACCESS.index),
            "allow_plain": ours.allow_plain and theirs.allow_plain,
        }
    )
