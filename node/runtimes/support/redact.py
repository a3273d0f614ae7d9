"""Redact and shorten an agent's text for use in an error, a log or a step."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

_QUOTE_CHARACTERS = 1_000
SECRET_NAME = re.compile(
    r"KEY|TOKEN(?!S)|SECRET|PASS|CREDENTIAL|AUTH(?!OR(?!IZ))|COOKIE|HOOK|_PAT$", re.I
)
# In `scheme://user:PASSWORD@host`, or as `password=…` in a query or a connection string.
_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@|(?:password|pwd|token|key)=([^&;\s]+)", re.I)
_SHORTEST_SECRET = 6  # Hiding a placeholder such as "x" would garble every message.


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    note = f"… ({len(text):,} characters in all)"
    return text[: limit - len(note)] + note


def redact(text: str, env: Mapping[str, str]) -> str:
    for name, value in env.items():
        secrets = [value.strip()] if SECRET_NAME.search(name) else []
        for found in _PASSWORD.finditer(value):
            secrets += [password := found[1] or found[2], unquote(password)]
        for secret in secrets:
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, f"[{name}]")
    return text


def quote(text: str, env: Mapping[str, str]) -> str:
    """Return the start of `text` on one line, with the secrets in `env` redacted."""
    return shorten(_one_line(redact(text, env)), _QUOTE_CHARACTERS)


def quote_end(text: str, env: Mapping[str, str]) -> str:
    line = _one_line(redact(text, env))
    return line if len(line) <= _QUOTE_CHARACTERS else "…" + line[-_QUOTE_CHARACTERS:]


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _one_line(text: str) -> str:
    return " ".join(well_formed(text).split())
