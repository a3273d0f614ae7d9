"""Fetch the daemon's status. A separate module, so that `anet status` imports little."""

import contextlib
from collections.abc import Iterator
from typing import NotRequired, TypedDict

import httpx

from hub.client.http_errors import raise_for_refusal
from hub.protocol.errors import AnetError, Reason
from node.home import Home

CONTROL_URL = "http://daemon"


class LocalNode(TypedDict):
    alias: str
    aid: str | None
    runtime: str | None
    status: str
    reason: str | None
    detail: str | None
    notice: str | None
    """Why it is paused, in the same words for all nodes that share the cause."""
    unsent: str | None
    """Where it keeps what its agent made and no hub has taken."""


def remarks_on(node: LocalNode) -> list[str]:
    """Return the node's problem and its unsent-results notice, one line each."""
    return [f"{node['alias']}: {said}" for said in (node["detail"], node.get("unsent")) if said]


class DatabaseStatus(TypedDict):
    url: str
    """Without its user and password."""
    reachable: bool


class DaemonProblem(TypedDict):
    check: str
    """`hub`, `limits` or `job`."""
    reason: str
    message: str


class DaemonStatus(TypedDict):
    hub: str
    pid: int
    nodes: list[LocalNode]
    version: str
    home: str
    persistent: bool
    """False while the daemon belongs to the control room that started it."""
    database: NotRequired[DatabaseStatus]
    """Only if the daemon's own hub is on PostgreSQL."""
    problems: NotRequired[list[DaemonProblem]]
    """What keeps the daemon or its hub from working. Absent if the daemon is an older one."""


def not_running(home: Home) -> AnetError:
    return AnetError(
        Reason.DAEMON_NOT_RUNNING,
        f"No daemon is running for {home.path}; start one with `anet up`.",
    )


@contextlib.contextmanager
def reaching_daemon(home: Home) -> Iterator[None]:
    """Turn a failed request on the control socket into an `AnetError`."""
    try:
        yield
    except httpx.ConnectError:
        raise not_running(home) from None
    except httpx.TransportError:
        raise not_answering(home) from None


def not_answering(home: Home) -> AnetError:
    silent = f"The daemon for {home.path} did not answer"
    if shortage := _shortage_of_daemon(home):
        return AnetError(Reason.HUB_UNREACHABLE, f"{silent}: {shortage}")
    advice = "see `anet logs`, or stop it with `anet down`"
    return AnetError(Reason.HUB_UNREACHABLE, f"{silent}; {advice}.")


def _shortage_of_daemon(home: Home) -> AnetError | None:
    """Return an error if the daemon is out of file descriptors, which it cannot report."""
    import psutil

    from hub.support.open_files import shortage

    try:
        daemon = psutil.Process(int(home.lock_file.read_text()))
        return shortage(daemon.num_fds(), daemon.rlimit(psutil.RLIMIT_NOFILE)[0])
    except (OSError, ValueError, AttributeError, psutil.Error):  # macOS has no `rlimit`.
        return None


def daemon_status(home: Home) -> DaemonStatus:
    # There is no TLS on the socket, so loading the certificate store would only cost time.
    transport = httpx.HTTPTransport(uds=str(home.socket), verify=False)
    with reaching_daemon(home), httpx.Client(transport=transport, timeout=10) as client:
        response = client.get(f"{CONTROL_URL}/status")
    raise_for_refusal(response)
    status: DaemonStatus = response.json()
    return status
