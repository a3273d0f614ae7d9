"""Converts settings to and from editable text: each is one line, or a choice of words."""

import shlex
from collections.abc import Collection, Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from hub.protocol.base import M, Model, describe_problems
from hub.protocol.errors import AnetError
from node.control.client import ControlClient

WHOLE = ""
"""In place of an option's name, for a problem that lies in none alone."""


class Option(Model):
    name: str
    value: str
    about: str
    choices: list[str] = []


class OptionsChange(Model):
    node: str | None = None
    """None for the hub."""
    typed: dict[str, str] = {}
    save: bool = False


class Options(Model):
    """The current options and any problems with a change. With problems, nothing was saved."""

    options: list[Option]
    problems: dict[str, str] = {}
    warning: str | None = None


async def ask_daemon(daemon: ControlClient, change: OptionsChange) -> Options:
    route = "/nodes/options" if change.node else "/hub/options"
    return Options.model_validate(await daemon.request("POST", route, json=change.model_dump()))


def options_of(
    settings: BaseModel, about: Mapping[str, str], hidden: Collection[str]
) -> list[Option]:
    """List every field that fits on one line, so that new fields appear automatically."""
    values = settings.model_dump(mode="json")
    return [
        Option(
            name=name,
            value=_as_typed(values[name]),
            about=about.get(name) or field.description or "",
            choices=["no", "yes"] if isinstance(values[name], bool) else [],
        )
        for name, field in type(settings).model_fields.items()
        if name not in hidden and _fits_a_line(field.annotation, values[name])
    ]


def changed(settings: M, typed: Mapping[str, str]) -> tuple[M, dict[str, str]]:
    """Apply the typed values. Return the new settings, or the old ones and problems by option."""
    values, problems = settings.model_dump(), {}
    for name, text in typed.items():
        try:
            values[name] = shlex.split(text) if isinstance(values[name], list) else text.strip()
        except ValueError as error:
            problems[name] = f"{name}: {str(error).lower()}"
        if not text.strip():
            del values[name]  # Empty means the default.
    try:
        checked = type(settings).model_validate(values)
    except ValidationError as error:
        for problem in error.errors():
            name = str(problem["loc"][0]) if problem["loc"] else WHOLE
            problems.setdefault(name, describe_problems([problem]).partition(", unable to")[0])
    except AnetError as error:
        problems[WHOLE] = error.message
    return (settings, problems) if problems else (checked, {})


def _fits_a_line(kind: object, value: Any) -> bool:
    if any(hasattr(part, "model_fields") for part in get_args(kind)):
        return False
    parts = value if isinstance(value, list) else [value]
    return not any(isinstance(part, dict) or not str(part).isprintable() for part in parts)


def _as_typed(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return shlex.join(map(str, value))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)
