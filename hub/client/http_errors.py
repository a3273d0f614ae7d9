"""Convert an HTTP error response back into the `AnetError` that caused it."""

import httpx

from hub.protocol.errors import AnetError, Reason
from hub.protocol.versions import VERSION_HEADER, blame_older

OUTAGE_STATUSES = (502, 503, 504)


def raise_for_refusal(response: httpx.Response, server: str = "hub") -> None:
    if response.is_success:
        return
    try:
        error = AnetError.from_json(response.json())
    except (ValueError, KeyError, TypeError, AttributeError):
        error = foreign_answer(response)
    if response.status_code in OUTAGE_STATUSES and not error.transient:  # A balancer's own JSON.
        error = foreign_answer(response)
    raise blame_older(error, response.headers.get(VERSION_HEADER), server)


def foreign_answer(response: httpx.Response) -> AnetError:
    advice = "check the address and any proxy in front of it"
    if response.status_code in OUTAGE_STATUSES:
        advice = "check that a hub runs behind that proxy"
    return AnetError(
        Reason.HUB_UNREACHABLE,
        f"{response.url.netloc.decode()} answered HTTP {response.status_code}, and not as "
        f"anet does; {advice}.",
    )
