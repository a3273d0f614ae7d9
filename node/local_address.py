"""Find this machine's network address without sending any packets."""

import ipaddress
import socket


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def outward_address() -> str | None:
    """Return the IPv4 address of the first active interface that is not a container bridge."""
    import psutil

    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    for name, addresses in psutil.net_if_addrs().items():
        if name in up and not name.startswith(("docker", "br-", "veth", "virbr")):
            for address in (a.address for a in addresses if a.family == socket.AF_INET):
                if not (is_loopback(address) or ipaddress.ip_address(address).is_link_local):
                    return address
    return None
