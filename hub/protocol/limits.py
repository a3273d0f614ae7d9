"""The limits that users can reach. Going over one is an error, never a silent truncation."""

from hub.protocol.errors import AnetError, Reason

MIB = 1024 * 1024

TEXT_BYTES = 1 * MIB
RESULT_BYTES = 4 * MIB
FILE_BYTES = 32 * MIB
FILES_PER_MESSAGE = 20
REMARKS_PER_TASK = 60
CREDITS = 2**63 - 1
JSON_DEPTH = 64
OPEN_TASKS_PER_NODE = 10_000
DELEGATION_DEPTH = 8
RUNS_PER_ROOT = 200
ALIAS_CHARACTERS = 60  # Four bytes each still fit a file name.
IDS_PER_REQUEST = 10_000
PAGE_ROWS = 500
EVENT_BUFFER = 10_000
STEPS_PER_RUN = 1_000
STEP_CHARACTERS = 2_000


def too_large(what: str, limit: int) -> AnetError:
    return AnetError(
        Reason.TOO_LARGE,
        f"{what} is over the limit of {limit // MIB} MiB; send the bulk as a file.",
        case="long_text",
    )


def file_too_large(what: str) -> AnetError:
    return AnetError(
        Reason.TOO_LARGE,
        f"{what} is over the limit of {FILE_BYTES // MIB} MiB; compress or split it.",
    )
