"""Turn python-telegram-bot's errors into ours, and keep the bot's token out of them and the log."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import timedelta

from telegram import error as errors

from channels.platform import ChatClosed, Refused, Throttled
from hub.protocol.errors import AnetError, Reason

_CLOSED = ("chat not found", "not enough rights", "have no rights", "topic_closed")
_LOGGERS = (
    *("httpx", "httpcore.http11", "httpcore.proxy"),
    *("telegram.Bot", "telegram.request.BaseRequest", "telegram.request.HTTPXRequest"),
)
_secrets: set[str] = set()


def keep_secret(token: str) -> None:
    """Redact a token from logs until the process exits: a request can outlive its channel."""
    _secrets.add(token.partition(":")[2])  # What comes before is the bot's public id.
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_redact)


def without_tokens(text: str) -> str:
    # Longest first: a token that was pasted in part must not break up the whole one.
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def _redact(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_tokens(record.getMessage()), ()
    if record.exc_info:
        record.exc_text = without_tokens(logging.Formatter().formatException(record.exc_info))
        record.exc_info = None
    return True


@contextlib.contextmanager
def translated(host: str) -> Iterator[None]:
    try:
        yield
    except (errors.TelegramError, AttributeError, KeyError, TypeError, ValueError) as error:
        ours = _ours(error, host)
    else:
        return
    raise ours from None


def _ours(error: Exception, host: str) -> Exception:
    said = " ".join(without_tokens(str(error)).split())[:200].rstrip(".")
    match error:
        case errors.RetryAfter():
            wait = error.retry_after
            return Throttled(wait.total_seconds() if isinstance(wait, timedelta) else wait)
        case errors.InvalidToken():
            return AnetError(
                Reason.UNAUTHORIZED,
                f"{host} does not accept the bot's token, which is wrong or revoked; get it from "
                "@BotFather, and give it to `anet channel add telegram NODE`.",
            )
        case errors.Conflict() if "webhook" in said.lower():
            return AnetError(
                Reason.BUSY,
                "The bot has a webhook, which takes its messages; delete that, or use another bot.",
            )
        case errors.Conflict():
            return AnetError(
                Reason.BUSY,
                "Another program polls with this bot's token; stop that, or use another bot.",
            )
        case errors.Forbidden() | errors.BadRequest() if isinstance(error, errors.Forbidden) or any(
            sign in said.lower() for sign in _CLOSED
        ):
            return ChatClosed(
                f"Telegram takes nothing for a chat ({said}); its messages are kept until someone "
                "writes to the bot there."
            )
        case errors.BadRequest():
            return Refused(f"Telegram refused it ({said}).")
        case errors.NetworkError() if "(413)" in said or "too large" in said.lower():
            return Refused("Telegram refused it as too large.")
        case errors.TelegramError():
            return AnetError(
                Reason.CONNECTION_LOST, f"{host} does not answer ({said}); check the network."
            )
    return AnetError(
        Reason.CONNECTION_LOST, f"{host} answers, but not as the Bot API does; check the address."
    )
