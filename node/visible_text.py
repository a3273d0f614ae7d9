"""Make invisible characters visible in text that a person is asked to approve."""

import re

# Printable to Python, yet they draw nothing: fillers, variation selectors and skin tones.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef]"
)


def escape_invisible(text: str) -> str:
    """Replace invisible characters with escape sequences. Nothing is dropped."""
    text = _BLANK.sub(lambda found: _spelled(found[0]), text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else _spelled(c) for c in text)


def _spelled(character: str) -> str:
    return ascii(character)[1:-1]
