"""The line that joins another machine to this home's hub."""

import shlex
from dataclasses import dataclass

import httpx

from anet_tui.client import Client
from anet_tui.daemon.certificates import is_self_signed
from anet_tui.direct import in_the_clear
from anet_tui.settings import HomeConfig, ServerConfig
from hub.client.tls import fingerprint
from hub.protocol.accounts import NewInvite
from node.addresses import is_loopback


@dataclass(frozen=True)
class JoinLine:
    line: str
    code: str
    url: str
    fingerprint: str | None
    warning: str | None


async def invite(client: Client, new: NewInvite, url: str | None = None) -> JoinLine:
    """`url` is the hub's address as the other machine sees it, if that differs from ours."""
    config = HomeConfig.read(client.home)
    url = url or config.remote_hub or ServerConfig.read(client.home).outward_url
    code = await client.hub.accounts.create_invite((await client.hub.whoami()).network_id, new)
    words, pin, warning = ["anet", "join", url, code], None, None
    # A certificate from an authority is renewed, and so must not be pinned.
    if url.startswith("https:") and config.certificate and is_self_signed(config.certificate):
        pin = fingerprint(config.certificate)
        words += ["--fingerprint", pin]
    if in_the_clear(url):
        words.append("--plain-http")
        warning = (
            "The hub has no TLS, so tokens and tasks will cross the network in the clear; "
            "unless that network is private, restart it with `anet up --tls` and invite again."
        )
    elif all(is_loopback(httpx.URL(each).host) for each in url.split(",")):
        warning = (
            "The hub listens on this machine only; to let others reach it, run `anet down` and "
            "`anet up --host 0.0.0.0 --tls`, and invite again."
        )
    return JoinLine(shlex.join(words), code, url, pin, warning)
