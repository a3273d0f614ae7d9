"""Whether the home's own hub serves TLS, when nobody has said so."""

from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError, Reason
from hub.services.hub import Hub
from node.home import Home
from node.local_address import is_loopback


async def with_tls_decided(
    home: Home, before: ServerConfig, server: ServerConfig, hub: Hub
) -> ServerConfig:
    """Turn TLS on for a hub off loopback, unless that would cut off machines that have joined."""
    if server.tls or is_loopback(server.host):
        # Accepting plain HTTP on loopback says nothing about a later, wider address.
        return server.model_copy(update={"plain_http": False})
    if not server.tls_undecided:
        return server
    config = HomeConfig.read(home)
    served_plain = (config.own_hub or "").startswith("http://")
    # Scripts and outside workers can be on other machines only if those could reach the hub.
    with_programs = not is_loopback(before.host)
    if served_plain and await hub.accounts.has_other_machines(config.token, with_programs):
        return server
    require_no_plain_address(server)
    return server.model_copy(update={"tls": True})


def require_no_plain_address(server: ServerConfig) -> None:
    """Refuse a public address that would stop working when TLS comes on."""
    if server.tls_undecided and (server.public_url or "").startswith("http://"):
        raise AnetError(
            Reason.BAD_CONFIG,
            f"Off loopback the hub serves TLS, but its public address is {server.public_url}; "
            "give `anet up` a --public-url with https, or --no-tls on a private network.",
        )
