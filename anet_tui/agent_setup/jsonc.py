"""Changes values in JSON with comments, and leaves the rest of its text alone."""

import json
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from anet_tui.agent_setup.dotfile import line_ending

# What is never closed runs to the end, or each opening would search the rest of the text anew.
_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_TOKEN = re.compile(rf'(?P<comment>{_COMMENT})|"(?:[^"\\]|\\.)*+"?|[\w.+-]+|\S')
_REST_OF_LINE = re.compile(rf"(?:[ \t]*(?:{_COMMENT}))*[ \t]*")

Token = re.Match[str]
Keys = tuple[str, ...]


class _Member(NamedTuple):
    """A member of an object, as the indexes of its key and its last token."""

    key: int
    last: int


def plain(text: str) -> str:
    """Return the text without comments and trailing commas."""
    words = [token[0] for token in _TOKEN.finditer(text) if not token["comment"]]
    pairs = pairwise([*words, ""])
    return " ".join(word for word, after in pairs if not (word == "," and after in ("}", "]")))


def changed(
    text: str, old: Any, new: Any, render: Callable[[Any], str], unit: str, path: Keys = ()
) -> str:
    """Change the value at `path` in `text` from `old` to `new`. `unit` is one indent level."""
    if old == new:
        return text
    if not (isinstance(old, dict) and isinstance(new, dict)):
        tokens = _tokens(text)
        key, last = _object(tokens, path[:-1])[1][path[-1]]
        first = tokens[key + 2].start()
        value = render(new).strip().replace("\n", line_ending(text) + unit * len(path))
        return (
            text[:first]
            + _comments(tokens[key + 2], tokens[last])
            + value
            + text[tokens[last].end() :]
        )
    for name in old | new:
        if name not in new:
            text = _removed(text, path, name)
        elif name in old:
            text = changed(text, old[name], new[name], render, unit, (*path, name))
        else:
            text = _added(text, path, f"{json.dumps(name)}: {render(new[name]).strip()}", unit)
    return text


def _added(text: str, path: Keys, member: str, unit: str) -> str:
    """Insert the member first in its object, so that no existing line needs a new comma."""
    tokens = _tokens(text)
    brace, members = _object(tokens, path)
    rest = _REST_OF_LINE.match(text, tokens[brace].end())
    place = rest.end() if rest else tokens[brace].end()
    outer = line_ending(text) + unit * len(path)
    added = f"\n{member}".replace("\n", outer + unit) + ("," if members else "")
    if text[place] not in "\r\n":
        added += outer + (unit if members else "")
    return text[:place] + added + text[place:]


def _removed(text: str, path: Keys, name: str) -> str:
    tokens = _tokens(text)
    key, last = _object(tokens, path)[1][name]
    own_comma = tokens[last + 1][0] == ","
    first, final = tokens[key], tokens[last + own_comma]
    before, after = text[: first.start()], text[final.end() :]
    if not own_comma and (comma := tokens[key - 1])[0] == ",":
        before = before[: comma.start()] + before[comma.end() :]
    after = _comments(first, final) + after
    if before.rstrip(" \t").endswith("\n") and (blank := re.match(r"[ \t]*\r?\n", after)):
        return before.rstrip(" \t") + after[blank.end() :]
    return before + after


def _comments(first: Token, last: Token) -> str:
    """Return the comments between `first` and `last`, each followed by a line ending."""
    found = _TOKEN.finditer(first.string, first.start(), last.end())
    ending = line_ending(first.string)
    return "".join(token[0] + ending for token in found if token["comment"])


def _tokens(text: str) -> list[Token]:
    return [token for token in _TOKEN.finditer(text) if not token["comment"]]


def _object(tokens: list[Token], path: Keys, brace: int = 0) -> tuple[int, dict[str, _Member]]:
    """Return the index of the opening brace of the object at `path`, and its members."""
    members, depth, key = {}, 0, brace + 1
    for place in range(key, len(tokens)):
        word = tokens[place][0]
        if depth == 0 and word in (",", "}"):
            if place > key:
                members[json.loads(tokens[key][0])] = _Member(key, place - 1)
            if word == "}":
                break
            key = place + 1
        depth += (word in ("{", "[")) - (word in ("}", "]"))
    return _object(tokens, path[1:], members[path[0]].key + 2) if path else (brace, members)
