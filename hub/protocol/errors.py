"""Errors, each with a stable code for programs and one sentence for people."""

import contextlib
from collections.abc import Iterator, Mapping
from enum import StrEnum


class Reason(StrEnum):
    # The request was refused and nothing changed.
    INVALID_INPUT = "invalid_input"
    TOO_LARGE = "too_large"
    UNAUTHORIZED = "unauthorized"
    PERMISSION_DENIED = "permission_denied"
    FOREIGN_HOST = "foreign_host"
    NOT_FOUND = "not_found"
    NODE_NOT_FOUND = "node_not_found"
    TASK_NOT_FOUND = "task_not_found"
    ALIAS_TAKEN = "alias_taken"
    TASK_ENDED = "task_ended"
    WRONG_STATE = "wrong_state"
    STALE_ATTEMPT = "stale_attempt"
    MESSAGE_ID_REUSED = "message_id_reused"
    DUPLICATE_SEND = "duplicate_send"
    MAILBOX_FULL = "mailbox_full"
    NODE_UNREACHABLE = "node_unreachable"
    HUB_UNREACHABLE = "hub_unreachable"
    VERSION_MISMATCH = "version_mismatch"
    NETWORK_DENIED = "network_denied"
    NODE_TOKEN_REQUIRED = "node_token_required"
    IDENTITY_MISMATCH = "identity_mismatch"
    CROSS_NETWORK_PARENT = "cross_network_parent"
    UNVERIFIED = "unverified"
    KEY_REPLACED = "key_replaced"
    CAPABILITY_NOT_SERVED = "capability_not_served"
    WOULD_DEADLOCK = "would_deadlock"
    USERNAME_TAKEN = "username_taken"
    WEAK_PASSWORD = "weak_password"
    BAD_LOGIN = "bad_login"
    LOGIN_LOCKED = "login_locked"
    RATE_LIMITED = "rate_limited"
    INVITE_INVALID = "invite_invalid"
    INVITE_EXPIRED = "invite_expired"
    INVITE_USED = "invite_used"
    STORAGE_FAILED = "storage_failed"
    DISK_FULL = "disk_full"
    QUOTA_EXCEEDED = "quota_exceeded"
    ACCOUNT_DISABLED = "account_disabled"
    AID_TAKEN = "aid_taken"
    INTERNAL = "internal"

    # A payment was refused, and nothing moved.
    INSUFFICIENT_FUNDS = "insufficient_funds"
    INVALID_AMOUNT = "invalid_amount"
    AUTHORIZATION_EXPIRED = "authorization_expired"
    BINDING_MISMATCH = "binding_mismatch"
    DUPLICATE_BINDING = "duplicate_binding"
    NETWORK_MISMATCH = "network_mismatch"
    NO_PENDING_QUOTE = "no_pending_quote"
    CLIENT_PAYLOAD_UNSUPPORTED = "client_payload_unsupported"
    OPTION_NOT_OFFERED = "option_not_offered"
    PAYER_MISMATCH = "payer_mismatch"
    OVER_SINGLE_LIMIT = "over_single_limit"
    OVER_AGENT_DAILY_LIMIT = "over_agent_daily_limit"
    OVER_DAILY_LIMIT = "over_daily_limit"
    PAYEE_NOT_ALLOWED = "payee_not_allowed"
    PAYEES_UNREADABLE = "payees_unreadable"
    QUOTE_ABOVE_CARD_PRICE = "quote_above_card_price"
    CARD_PRICE_UNAVAILABLE = "card_price_unavailable"

    # Something on this machine is in the way.
    DAEMON_NOT_RUNNING = "daemon_not_running"
    DAEMON_RUNNING = "daemon_running"
    PORT_TAKEN = "port_taken"
    BAD_CONFIG = "bad_config"
    PROGRAM_MISSING = "program_missing"
    CERTIFICATE_MISMATCH = "certificate_mismatch"
    TTY_REQUIRED = "tty_required"

    # Why a task waits, or ended without a result.
    PENDING_APPROVAL = "pending_approval"
    INPUT_REQUIRED = "input_required"
    NOT_ACCEPTING = "not_accepting"
    DENIED = "denied"
    PENDING_FULL = "pending_full"
    PENDING_EXPIRED = "pending_expired"
    KEY_COMPROMISE = "key_compromise"
    PROVIDER_FAILED = "provider_failed"
    PAYMENT_REQUIRED = "payment_required"
    NEEDS_OPERATOR_APPROVAL = "needs_operator_approval"
    QUOTE_EXPIRED = "quote_expired"
    ARGS_TOO_LARGE = "args_too_large"
    INVALID_ARGS = "invalid_args"
    BUSY = "busy"
    CALLER_BUSY = "caller_busy"
    QUOTA_CALLER_PER_MIN = "quota_caller_per_min"
    QUOTA_CALLER_PER_DAY = "quota_caller_per_day"
    SKILL_UNAVAILABLE = "skill_unavailable"
    CONNECTION_LOST = "connection_lost"
    EFFECT_UNVERIFIED = "effect_unverified"
    OPERATOR_REJECTED = "operator_rejected"
    CANCELED = "canceled"
    EXPIRED = "expired"
    NODE_DELETED = "node_deleted"
    NO_RESPONSE = "no_response"
    INTERRUPTED = "interrupted"
    PAUSED = "paused"
    USAGE_LIMIT = "usage_limit"
    LOGIN_EXPIRED = "login_expired"
    NODE_ERROR = "node_error"
    TIMEOUT = "timeout"
    BACKEND_FAILED = "backend_failed"
    RESULT_TOO_LARGE = "result_too_large"
    CAP_REACHED = "cap_reached"
    DEPTH_LIMIT = "depth_limit"
    RUN_LIMIT = "run_limit"
    INVALID_OUTPUT = "invalid_output"


_HTTP_STATUS = {
    Reason.UNAUTHORIZED: 401,
    Reason.PERMISSION_DENIED: 403,
    Reason.NETWORK_DENIED: 403,
    Reason.NODE_TOKEN_REQUIRED: 403,
    Reason.IDENTITY_MISMATCH: 403,
    Reason.QUOTA_EXCEEDED: 507,
    Reason.ACCOUNT_DISABLED: 401,
    Reason.AID_TAKEN: 409,
    Reason.BAD_LOGIN: 401,
    Reason.LOGIN_LOCKED: 429,
    Reason.RATE_LIMITED: 429,
    Reason.NOT_FOUND: 404,
    Reason.NODE_NOT_FOUND: 404,
    Reason.TASK_NOT_FOUND: 404,
    Reason.ALIAS_TAKEN: 409,
    Reason.TASK_ENDED: 409,
    Reason.WRONG_STATE: 409,
    Reason.STALE_ATTEMPT: 409,
    Reason.MESSAGE_ID_REUSED: 409,
    Reason.NODE_UNREACHABLE: 409,
    Reason.VERSION_MISMATCH: 409,
    Reason.TOO_LARGE: 413,
    Reason.FOREIGN_HOST: 421,
    Reason.DUPLICATE_SEND: 429,
    Reason.MAILBOX_FULL: 429,
    Reason.INTERNAL: 500,
    Reason.HUB_UNREACHABLE: 503,
    Reason.STORAGE_FAILED: 503,
    Reason.DISK_FULL: 507,
}
# A node keeps its results through a mismatch of versions, as through any outage.
_TRANSIENT = {
    Reason.VERSION_MISMATCH,
    Reason.HUB_UNREACHABLE,
    Reason.STORAGE_FAILED,
    Reason.DISK_FULL,
    Reason.INTERNAL,
}


class AnetError(Exception):
    """A failure that a person can act on.

    What the hub sends names no command, since not every caller has one. Each client adds its own
    advice, chosen by `reason` and `case`.
    """

    def __init__(self, reason: Reason, message: str, **facts: object) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.facts = facts

    @property
    def case(self) -> str | None:
        """The fact that tells apart refusals with the same reason, such as `no_rule`."""
        return case if isinstance(case := self.facts.get("case"), str) else None

    @property
    def http_status(self) -> int:
        return _HTTP_STATUS.get(self.reason, 400)

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        return self.reason in _TRANSIENT

    def bare(self) -> "AnetError":
        """Return a copy without the traceback, so that keeping it keeps no frames alive."""
        return AnetError(self.reason, self.message, **self.facts)

    def to_json(self) -> dict[str, object]:
        return {"ok": False, "error": self.reason, "message": self.message, **self.facts}

    @classmethod
    def from_json(cls, body: Mapping[str, object]) -> "AnetError":
        try:
            reason = Reason(str(body.get("reason") or body["error"]))
        except ValueError:  # A newer hub may know more reasons; its sentence still helps.
            reason = Reason.INVALID_INPUT
        error = cls(reason, str(body["message"]))
        error.facts = {k: body[k] for k in body.keys() - {"ok", "error", "reason", "message"}}
        return error


@contextlib.contextmanager
def ignoring(*reasons: Reason) -> Iterator[None]:
    """Suppress an `AnetError` that has one of these reasons."""
    try:
        yield
    except AnetError as error:
        if error.reason not in reasons:
            raise


def agent_refused() -> AnetError:
    return AnetError(
        Reason.PERMISSION_DENIED,
        "An agent's token is for handing on work; ask the operator for anything else.",
        case="agent_token",
    )


def own_fault() -> AnetError:
    return AnetError(Reason.INTERNAL, "anet met a fault of its own.", case="own_fault")
