"""Match tool requests against saved permission rules."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from hub.protocol.approvals import Rule, ToolKind
from hub.store.approvals import RuleDraft

# Anything with which a shell could run, read or write more than the one program that is named.
_MORE_THAN_ONE_COMMAND = re.compile(r"[;&|<>`$(){}\\!\x00-\x08\x0a-\x1f]")
# Without backslashes this is all of a shell's quoting. shlex takes quadratic time over a long word.
_QUOTED = re.compile("'([^']*)'|\"([^\"]*)\"")
_WORD = re.compile("(?:[^ \\t'\"]++|'[^']*+'|\"[^\"]*+\")++")


Pattern = Rule | RuleDraft


def covered(kind: ToolKind, subjects: Sequence[str], rules: Iterable[Pattern]) -> bool:
    of_kind = [rule for rule in rules if rule.kind == kind]
    return all(any(_matches(rule, subject) for rule in of_kind) for subject in subjects)


def _matches(rule: Pattern, subject: str) -> bool:
    if not rule.wildcard:
        return subject == rule.pattern
    start = rule.pattern.removesuffix("*")
    if rule.kind == "command":
        words, leading = _words(subject), _words(start)
        return words is not None and leading is not None and words[: len(leading)] == leading
    if rule.kind == "edit":
        # Git runs what is in `.git`, so a folder's rule is no way to reach that.
        below = subject.removeprefix(start).casefold().split("/")
        return (
            subject.startswith(start)
            and posixpath.normpath(subject) == subject
            and ".git" not in below
        )
    return subject.startswith(start)


def _words(command: str) -> list[str] | None:
    """Split a shell command into words. Return None unless it is one simple command."""
    if _MORE_THAN_ONE_COMMAND.search(command) or _WORD.sub("", command).strip(" \t"):
        return None
    return [_QUOTED.sub(r"\1\2", word) for word in _WORD.findall(command)]
