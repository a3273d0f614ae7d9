"""Check that two versions of anet can work together, and say which one to upgrade if not."""

import re

from hub.protocol.errors import AnetError, Reason

PROTOCOL = 1
"""Rises only with a change that the other side cannot safely ignore."""

PROTOCOL_HEADER = "Anet-Protocol"
"""On each of our own requests. Other clients send none, and are not checked."""

VERSION_HEADER = "Anet-Version"
"""On the answer to a request that was not understood."""

OUR_HEADERS = {PROTOCOL_HEADER: str(PROTOCOL)}


def own_version() -> str:
    from importlib.metadata import version  # Slow to load, and seldom needed.

    return version("anet-tui")


def require_same_protocol(theirs: str | None, server: str) -> None:
    """Raise if the client uses another protocol version. `server` is "hub" or "daemon"."""
    if theirs is None or theirs == str(PROTOCOL):
        return
    if not re.fullmatch("[0-9]{1,9}", theirs):
        raise AnetError(Reason.INVALID_INPUT, f"{PROTOCOL_HEADER} is not a number; leave it out.")
    is_older = int(theirs) > PROTOCOL
    raise AnetError(
        Reason.VERSION_MISMATCH,
        f"The {server} runs anet {own_version()} with protocol {PROTOCOL}, and this side speaks "
        f"protocol {theirs}; {_upgrade(server) if is_older else 'upgrade anet on this machine'}.",
        case="older_server" if is_older else None,
    )


def blame_older(error: AnetError, theirs: str | None, server: str) -> AnetError:
    """Add upgrade advice to the error if the server runs an older version of anet."""
    if not theirs or _numbers(theirs) >= _numbers(own_version()):
        return error
    message = (
        f"{error.message} The {server} runs anet {theirs[:40]}, older than this {own_version()}, "
        f"and may not know this yet; {_upgrade(server)}."
    )
    return AnetError(error.reason, message, **error.facts | {"case": "older_server"})


def not_understood(what: str) -> AnetError:
    return AnetError(
        Reason.VERSION_MISMATCH,
        f"The answer holds something that anet {own_version()} does not know ({what}), so the "
        "other side is newer; upgrade anet on this machine.",
    )


def _upgrade(server: str) -> str:
    if server == "daemon":
        return "restart it, to start the installed version"
    return "upgrade anet on the hub's machine, and restart it there"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]{1,9}", version)[:3]]
