"""The address of a PostgreSQL database. Its password is never shown."""

import importlib.util
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from hub.protocol.errors import AnetError, Reason


@dataclass(frozen=True)
class DatabaseUrl:
    whole: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "DatabaseUrl":
        try:
            parts = urlsplit(text := text.strip())
            # A raw "/", "?", "#" or "@" in a password would move a piece of it into what is shown.
            usable = text.count("@") == parts.netloc.count("@") <= 1 and parts.port != 0
        except ValueError:
            usable = False
        if not (usable and text.startswith(("postgresql://", "postgres://"))):
            raise AnetError(
                Reason.BAD_CONFIG,
                "The database's URL should look like postgresql://USER:PASSWORD@HOST:5432/NAME, "
                "with one host; percent-encode any of `@/?#:%[]` in the password.",
            )
        return cls(text)

    @property
    def has_password(self) -> bool:
        parts = urlsplit(self.whole)
        return bool(parts.password or parse_qs(parts.query).keys() & {"password", "sslpassword"})

    def __str__(self) -> str:
        parts = urlsplit(self.whole)
        return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"


def require_driver() -> None:
    if importlib.util.find_spec("asyncpg") is None:
        raise AnetError(
            Reason.PROGRAM_MISSING,
            "PostgreSQL needs the `postgres` extra; in anet's folder, run "
            "`pip install '.[postgres]'`.",
        )
