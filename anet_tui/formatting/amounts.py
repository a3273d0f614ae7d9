"""Amounts of credit, as a person types them."""

import re

from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import CREDITS


def credits_in(typed: str, what: str = "An amount", least: int = 1) -> int:
    if re.fullmatch(r"[0-9]{1,19}", typed) and least <= int(typed) <= CREDITS:
        return int(typed)
    raise AnetError(
        Reason.INVALID_AMOUNT,
        f"{what} is a whole number of credits from {least} to 2^63 - 1, not {typed[:40]!r}; "
        "write it in plain digits.",
    )
