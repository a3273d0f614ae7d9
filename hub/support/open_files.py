"""Check the process's limit on open files and sockets, and build the errors for reaching it."""

import errno
import os
import resource

from hub.protocol.errors import AnetError, Reason

_CURE = (
    "raise the limit (`ulimit -n`, or `LimitNOFILE` for a service) and restart anet, or run "
    "fewer tasks and nodes at once."
)


def limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return soft if soft >= 0 else 2**20


def shortage(used: int, allowed: int) -> AnetError | None:
    """Return an error if less than a tenth of the allowed files is left."""
    if used < 0.9 * allowed:
        return None
    message = f"anet uses {min(used, allowed):,} of the {allowed:,} open files it may have; {_CURE}"
    return AnetError(Reason.STORAGE_FAILED, message, case="open_files", open_files_limit=allowed)


def own_shortage() -> AnetError | None:
    """Return `shortage` for this process. It counts open files, so avoid it on a hot path."""
    try:
        return shortage(len(os.listdir("/dev/fd")), limit())  # noqa: PTH208 (only the count)
    except OSError as error:
        return ran_out(error)


def ran_out(error: BaseException | None) -> AnetError | None:
    """Return a clear error if `error` or one of its causes came from a lack of open files."""
    for _ in range(20):  # A chain of causes can loop.
        if isinstance(error, AnetError) and "open_files_limit" in error.facts:
            return error
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            case: str | None = "open_files"
            message = f"anet has run out of open files, at a limit of {limit():,}; {_CURE}"
            if error.errno == errno.ENFILE:
                case = None
                message = "This machine has run out of open files; end some of its programs."
            return AnetError(Reason.STORAGE_FAILED, message, case=case, open_files_limit=limit())
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        elif error:
            error = error.__cause__ or error.__context__
    return None
