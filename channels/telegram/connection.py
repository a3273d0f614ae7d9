"""Validate a bot's token and server URL, and build its HTTP client."""

import contextlib
import logging
import re
from typing import Any

import httpx
from telegram import Update
from telegram.request import HTTPXRequest

from hub.client.free_bodies import releasing
from hub.protocol.errors import AnetError, Reason

TRANSFER_SECONDS = 300

log = logging.getLogger(__name__)


class _Request(HTTPXRequest):
    @staticmethod
    def parse_json_payload(payload: bytes) -> dict[str, Any]:
        """Parse a reply, skipping unreadable updates, which would otherwise fail every poll."""
        reply = HTTPXRequest.parse_json_payload(payload)
        if isinstance(reply.get("result"), list):  # Of our calls, only a poll gives one.
            reply["result"] = list(map(_readable, reply["result"]))
        return reply


def _readable(update: dict[str, Any]) -> dict[str, Any]:
    try:
        Update.de_json(update)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        log.warning("Skipped an update that python-telegram-bot cannot read: %r", error)
        return {"update_id": update["update_id"]}
    return update


def checked_token(given: object) -> str:
    if re.fullmatch(r"[0-9]+:[A-Za-z0-9_-]+", token := str(given).strip()):
        return token
    raise AnetError(
        Reason.INVALID_INPUT,
        "That is not a bot's token, which is a number, a colon and letters; copy it from "
        "@BotFather again.",
    )


def checked_url(given: object) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        url = httpx.URL(str(given).strip())
        plain = url.host and not (url.query or url.userinfo) and (url.port or 0) < 2**16
        if plain and url.scheme in ("http", "https"):
            return url
    raise AnetError(
        Reason.INVALID_INPUT,
        "That is not the address of a Bot API server; write it as in http://127.0.0.1:8081.",
    )


def http_client(use_proxy: bool) -> HTTPXRequest:
    try:
        return _Request(
            read_timeout=20,
            write_timeout=20,
            connect_timeout=10,
            pool_timeout=30,
            media_write_timeout=TRANSFER_SECONDS,
            httpx_kwargs={"trust_env": use_proxy, "event_hooks": releasing()},
        )
    except (RuntimeError, ValueError, httpx.InvalidURL):  # They quote the proxy's password.
        raise AnetError(
            Reason.BAD_CONFIG,
            "The proxy that the daemon was started with cannot be used; name an HTTP one in "
            "HTTPS_PROXY and unset ALL_PROXY, or install socksio, and restart the daemon.",
        ) from None
