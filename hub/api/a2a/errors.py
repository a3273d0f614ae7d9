"""Map `AnetError` to A2A's error codes. The original reason is sent as `anet.reason`."""

import contextlib
import logging
from collections.abc import Iterator

from a2a.utils import errors

from hub.protocol.errors import AnetError, Reason, own_fault

log = logging.getLogger(__name__)

_ERRORS: dict[Reason, type[errors.A2AError]] = {
    Reason.TASK_NOT_FOUND: errors.TaskNotFoundError,
    Reason.WRONG_STATE: errors.UnsupportedOperationError,
    Reason.MAILBOX_FULL: errors.InternalError,
}


@contextlib.contextmanager
def translated(
    if_ended: type[errors.A2AError] = errors.UnsupportedOperationError,
) -> Iterator[None]:
    try:
        yield
    except AnetError as error:
        usual = errors.InternalError if error.transient else errors.InvalidParamsError
        kind = if_ended if error.reason is Reason.TASK_ENDED else _ERRORS.get(error.reason, usual)
        raise kind(error.message, {"anet.reason": error.reason.value}) from None
    except errors.A2AError:
        raise
    except Exception:  # The SDK would send its text to the caller.
        log.exception("An A2A call failed")
        raise errors.InternalError(own_fault().message) from None


def no_push() -> errors.A2AError:
    return errors.PushNotificationNotSupportedError(
        "This agent sends no push notifications; use SubscribeToTask."
    )
