"""Builds the `anet join` command that connects another machine to the hub."""

import shlex
from dataclasses import dataclass

import httpx

from anet_tui.client.client import Client
from anet_tui.client.direct_hub import in_the_clear
from anet_tui.daemon.certificates import is_self_signed
from anet_tui.settings import HomeConfig, ServerConfig
from hub.client.tls import fingerprint
from hub.protocol.accounts.models import NewInvite
from node.local_address import is_loopback

_NEAR_HUB = (
    "The hub listens on this machine only; to let others reach it, run `anet down` and "
    "`anet up --host 0.0.0.0`, and invite again."
)
_NEAR_ADDRESS = (
    "No other machine can reach this address; for one, invite again and give the hub's address "
    "as that machine sees it."
)


@dataclass(frozen=True)
class JoinLine:
    line: str
    code: str
    url: str
    fingerprint: str | None
    warning: str | None


async def invite(client: Client, new: NewInvite, url: str | None = None) -> JoinLine:
    """Create an invite and its command. `url` overrides the hub's address in that command."""
    if direct := client.direct:
        url, certificate = url or direct.url, direct.certificate
    else:
        config = HomeConfig.read(client.home)
        url = url or config.remote_hub or ServerConfig.read(client.home).outward_url
        certificate = config.certificate
    code = await client.hub.accounts.create_invite((await client.hub.whoami()).network_id, new)
    words, pin, warning = ["anet", "join", url, code], None, None
    # A certificate from an authority is renewed, and so must not be pinned.
    if url.startswith("https:") and certificate and is_self_signed(certificate):
        pin = fingerprint(certificate)
        words += ["--fingerprint", pin]
    if in_the_clear(url):
        words.append("--plain-http")
        warning = (
            "The hub has no TLS, so tokens and tasks will cross the network in the clear; "
            "unless that network is private, restart it with `anet up --tls` and invite again."
        )
    elif all(is_loopback(httpx.URL(each).host) for each in url.split(",")):
        warning = _NEAR_ADDRESS if direct else _NEAR_HUB
    return JoinLine(shlex.join(words), code, url, pin, warning)
