"""A bot's token is in every URL, which httpx logs at INFO and python-telegram-bot at DEBUG."""

import logging

_LOGGERS = (
    *("httpx", "httpcore.http11", "httpcore.proxy"),
    *("telegram.Bot", "telegram.request.BaseRequest", "telegram.request.HTTPXRequest"),
)
_secrets: set[str] = set()


def keep_secret(token: str) -> None:
    """For the life of the process, since a request may end after its channel has."""
    _secrets.add(token.partition(":")[2])  # What comes before is the bot's public id.
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_redact)


def without_tokens(text: str) -> str:
    for secret in tuple(_secrets):
        text = text.replace(secret, "***")
    return text


def _redact(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_tokens(record.getMessage()), ()
    if record.exc_info:
        record.exc_text = without_tokens(logging.Formatter().formatException(record.exc_info))
        record.exc_info = None
    return True
