"""`Backoff`, for the modules that import it from here."""

from hub.protocol.backoff import Backoff

__all__ = ["Backoff"]
