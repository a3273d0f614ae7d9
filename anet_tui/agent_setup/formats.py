"""Adds and removes `<section>.anet` in the text of a JSON, TOML or YAML file."""

import io
import json
import re
import tomllib
import warnings
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import json5
import tomlkit
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from anet_tui.agent_setup import jsonc
from anet_tui.agent_setup.dotfile import Flaw, line_ending
from anet_tui.agent_setup.server import NAME

Table = dict[str, Any]

_LARGEST_WITH_COMMENTS = 256 * 1024  # The json5 parser takes seconds beyond this.


class Uneditable(Flaw):
    """The file is valid, but anet cannot edit it safely, so the user must."""


class Format(ABC):
    name: str

    def load(self, text: str) -> Table:
        try:
            settings = self._parse(text)
        except (ValueError, YAMLError, RecursionError) as error:
            # A parser's own message may quote the file, and so a key.
            line = re.search(r"\bline \d+", str(error))
            where = f" ({line[0]})" if line else ""
            raise Flaw(f"is not valid {self.name}{where}; correct it") from None
        if not isinstance(settings, dict | None):
            raise Flaw("should hold settings by name; correct it")
        return settings or {}

    def entry(self, text: str, section: str) -> Any:
        servers = self.load(text).get(section)
        if not isinstance(servers, dict | None):
            raise Flaw(f"should hold servers by name under {section!r}; correct it")
        return (servers or {}).get(NAME)

    def store(self, text: str, section: str, entry: Table | None, *, prune: bool = False) -> str:
        """Return `text` with anet's entry set to `entry`, or removed if that is None.

        With `prune`, also remove the section if it is left empty.
        """
        wanted = self.load(text)
        servers = {**(wanted.get(section) or {}), NAME: entry}
        if entry is None:
            del servers[NAME]
        wanted[section] = servers
        if prune and not servers:
            del wanted[section]
        try:
            edited = self._edit(text, section, wanted)
            found = self.load(edited)
            if {**found, section: found.get(section) or {}} == {**wanted, section: servers}:
                return edited
        except Uneditable:
            raise
        except (Flaw, TOMLKitError, ValueError, RecursionError):
            pass
        raise Uneditable("is laid out in a way that anet cannot change without harm")

    @abstractmethod
    def render(self, settings: Table) -> str: ...

    @abstractmethod
    def _parse(self, text: str) -> object: ...

    @abstractmethod
    def _edit(self, text: str, section: str, wanted: Table) -> str: ...


class Json(Format):
    name = "JSON"

    def render(self, settings: Table, indent: str = "  ") -> str:
        text = json.dumps(settings, indent=indent, ensure_ascii=False, allow_nan=False) + "\n"
        # Half of a surrogate pair, which JavaScript writes into JSON, goes back as its escape.
        return text.encode(errors="backslashreplace").decode()

    def _parse(self, text: str) -> object:
        try:
            return json.loads(text) if text.strip() else None
        except json.JSONDecodeError as error:
            try:
                if len(text) <= _LARGEST_WITH_COMMENTS:
                    return json5.loads(text)
            except ValueError:
                pass
            raise error

    def _edit(self, text: str, section: str, wanted: Table) -> str:
        if not _is_strict(text):
            raise Uneditable("has comments or other additions to JSON")
        return self.render(wanted, _indent(text)).replace("\n", line_ending(text))


class JsonWithComments(Json):
    def _edit(self, text: str, section: str, wanted: Table) -> str:
        if _is_strict(text):
            return super()._edit(text, section, wanted)
        if not _is_strict(jsonc.plain(text)):
            raise Uneditable("has additions to JSON other than comments")
        render = partial(self.render, indent=_indent(text))
        return jsonc.changed(text, self.load(text), wanted, render, _indent(text))


def _is_strict(text: str) -> bool:
    try:
        json.loads(text.strip() or "{}", object_pairs_hook=_refuse_repeats)
    except json.JSONDecodeError:
        return False
    return True


def _indent(text: str) -> str:
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return found[1] if found else "  "


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise Uneditable("gives one key twice")


class Toml(Format):
    name = "TOML"

    def render(self, settings: Table) -> str:
        return tomlkit.dumps(settings)

    def _parse(self, text: str) -> object:
        return tomllib.loads(text)

    def _edit(self, text: str, section: str, wanted: Table) -> str:
        entry = wanted.get(section, {}).get(NAME)
        document = tomlkit.parse(text)
        servers = document.get(section, {})
        present = servers.pop(NAME, None) is not None
        if isinstance(servers, InlineTable):
            servers.update({NAME: entry} if entry else {})
            return document.as_string()
        if present:
            text = _with_comments_of(text, document.as_string())
        # At the end, where it parts no comment from its table.
        return _append(text, self.render({section: {NAME: entry}})) if entry else text


def _with_comments_of(whole: str, shortened: str) -> str:
    """Restore the comments that tomlkit removed with a table. Some belong to the next table."""
    lines, rest = [], _lines(shortened)[::-1]
    for line in _lines(whole):
        if rest and line == rest[-1]:
            lines.append(rest.pop())
        elif _is_comment(line):
            lines.append(line)
    return "".join(lines + rest[::-1])


class Yaml(Format):
    """A YAML file. Only the entry's own lines are edited, as a full dump would reformat it all."""

    name = "YAML"

    def render(self, settings: Table) -> str:
        yaml, out = YAML(), io.StringIO()
        yaml.width = 2**16
        yaml.indent(mapping=2, sequence=4, offset=2)
        yaml.dump(settings, out)
        return out.getvalue()

    def _parse(self, text: str) -> object:
        with warnings.catch_warnings(action="ignore"):  # They quote the file.
            return YAML(typ="safe", pure=True).load(text)

    def _edit(self, text: str, section: str, wanted: Table) -> str:
        entry = wanted.get(section, {}).get(NAME)
        with warnings.catch_warnings(action="ignore"):
            heading, servers = _member(YAML().compose(text), section)
        if heading is None:
            return _append(text, self.render({section: {NAME: entry}}))
        lines, top = _lines(_ended(text)), heading.start_mark.line
        key, value = _member(servers, NAME)
        first = last = top + 1
        if key:
            first, last = key.start_mark.line, _last_line(value) + 1
        if isinstance(servers.value, list) and servers.value:
            depth = servers.value[0][0].start_mark.column
        else:
            depth = heading.start_mark.column + 2
            if empty := text[servers.start_mark.index : servers.end_mark.index]:  # {} or null
                lines[top] = lines[top].replace(f" {empty}", "", 1)
        own = _lines(self.render({NAME: entry}).replace("\n", line_ending(text))) if entry else []
        comments = filter(_is_comment, lines[first:last])
        lines[first:last] = [*comments, *(" " * depth + line for line in own)]
        if section not in wanted:
            del lines[top]
        return "".join(lines)


def _member(node: Any, name: str) -> tuple[Any, Any]:
    pairs = node.value if node and node.id == "mapping" else []
    return next((pair for pair in pairs if pair[0].value == name), (None, None))


def _last_line(node: Any) -> int:
    """Return the node's last line. A block's end mark is past the next key's comments."""
    while node.id != "scalar" and not node.flow_style:
        node = node.value[-1][1] if node.id == "mapping" else node.value[-1]
    return int(node.end_mark.line - (node.end_mark.column == 0))


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _ended(text: str) -> str:
    return text + line_ending(text) if text and not text.endswith("\n") else text


def _append(text: str, block: str) -> str:
    gap = "\n" if text.strip() and _lines(text)[-1].strip() else ""
    return _ended(text) + (gap + block).replace("\n", line_ending(text))
