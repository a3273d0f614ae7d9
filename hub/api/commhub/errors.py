"""Map `AnetError` to the error names that CommHub's clients expect. `reason` keeps our code."""

import contextlib
from collections.abc import Iterator, Mapping

from hub.api.commhub.task_shapes import STATUSES
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import State

_NAMES = {
    Reason.INVALID_INPUT: "invalid input",
    Reason.NODE_NOT_FOUND: "alias_not_found",
    Reason.NETWORK_DENIED: "access denied to requested network",
    Reason.NODE_TOKEN_REQUIRED: "network_token_required",
    Reason.IDENTITY_MISMATCH: "from_session_identity_mismatch",
    Reason.USERNAME_TAKEN: "username already taken",
    Reason.BAD_LOGIN: "invalid username or password",
    Reason.INVITE_INVALID: "invalid invite code",
    Reason.INVITE_EXPIRED: "invite code expired",
    Reason.INVITE_USED: "invite code fully used",
}
_ACCOUNT_PATHS = ("/api/auth/", "/api/networks")


def is_commhub_path(path: str) -> bool:
    return path.startswith(("/api/", "/events/")) or path == "/mcp"


def contract_body(error: AnetError, path: str = "") -> dict[str, object]:
    name = _NAMES.get(error.reason, error.reason)
    if error.reason is Reason.UNAUTHORIZED and path.startswith(_ACCOUNT_PATHS):
        name = "invalid token"
    return {
        "ok": False,
        "error": name,
        "reason": error.reason,
        "message": error.message,
    } | error.facts


def contract_status(error: AnetError) -> int:
    """Return the HTTP status for CommHub's clients, whose API uses 400 in place of 409."""
    return 400 if error.http_status == 409 else error.http_status


@contextlib.contextmanager
def naming(names: Mapping[Reason, str], **facts: object) -> Iterator[None]:
    """Override error names within a block. A name may use error facts, such as `{task_status}`."""
    try:
        yield
    except AnetError as error:
        if isinstance(state := error.facts.get("task_status"), State):
            error.facts["task_status"] = STATUSES[state]
        if error.reason in names:
            error.facts |= {"error": names[error.reason].format_map(error.facts), **facts}
        raise
