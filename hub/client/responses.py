"""Turning an HTTP refusal back into the error that caused it."""

import httpx

from hub.protocol.errors import AnetError, Reason
from hub.protocol.versions import VERSION_HEADER, blame_older


def raise_for_refusal(response: httpx.Response, server: str = "hub") -> None:
    if response.is_success:
        return
    try:
        error = AnetError.from_json(response.json())
    except (ValueError, KeyError, TypeError):
        error = AnetError(
            Reason.HUB_UNREACHABLE,
            f"{response.url.netloc.decode()} answered HTTP {response.status_code}, and not as "
            "anet does; check the address and any proxy in front of it.",
        )
    raise blame_older(error, response.headers.get(VERSION_HEADER), server)
