"""Load themes from the `NAME.toml` files beside this module and in the user's folder."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from textual.theme import Theme

DEFAULT_THEME = "dark"

_HUES = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_TERMINAL_COLOURS = {"default", *_HUES, *(f"bright_{hue}" for hue in _HUES)}
_HEX = re.compile("#[0-9a-f]{6}")
_LARGEST_FILE = 64 * 1024


class BadFile(Exception):
    """A problem in a file. Its message completes a sentence that starts with the file's name."""


@dataclass(frozen=True)
class Palette:
    name: str
    dark: bool
    colours: Mapping[str, str]
    """Each is also a variable, such as `$muted`, in style sheets and in a span's tone."""

    @property
    def of_terminal(self) -> bool:
        """Whether any colour is one of the terminal's own sixteen."""
        return not _TERMINAL_COLOURS.isdisjoint(self.colours.values())

    def to_theme(self) -> Theme:
        colours = {
            name: f"ansi_{colour}" if colour in _TERMINAL_COLOURS else colour
            for name, colour in self.colours.items()
        }
        ink, paper = ("ansi_white", "ansi_black") if self.dark else ("ansi_black", "ansi_white")
        for_textual = {"ansi-background": paper, "ansi-foreground": ink} if self.of_terminal else {}
        return Theme(
            name=self.name,
            dark=self.dark,
            ansi=self.of_terminal,
            primary=colours["accent"],
            accent=colours["accent"],
            success=colours["success"],
            warning=colours["warning"],
            error=colours["error"],
            foreground=colours["foreground"],
            background=colours["background"],
            surface=colours["surface"],
            panel=colours["surface"],
            variables=colours | for_textual,
        )


@cache
def shipped() -> dict[str, Palette]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    found = {file.stem: Palette(file.stem, **read_toml(file)) for file in files}
    return {name: found[name] for name in (DEFAULT_THEME, "light", *found)}


def users_themes(folder: Path) -> tuple[dict[str, Palette], list[str]]:
    """Load the user's themes. Return the valid ones, and a message for each invalid one."""
    found, problems = {}, []
    for file in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]")):
        try:
            found[file.stem] = _users_palette(file.stem, read_toml(file))
        except BadFile as flaw:
            problems.append(f"{file} {flaw}; that theme is left out until you correct it.")
    return found, problems


def read_toml(file: Path) -> dict[str, Any]:
    try:
        if not file.is_file() or file.stat().st_size > _LARGEST_FILE:
            raise BadFile(f"is not a plain file of at most {_LARGEST_FILE // 1024} KiB")
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise BadFile(f"cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise BadFile("is not saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise BadFile(f"is not valid TOML ({error})") from None


def _users_palette(name: str, given: dict[str, Any]) -> Palette:
    if name in shipped():
        raise BadFile("has the name of a theme that comes with anet")
    if unknown := sorted(given.keys() - {"extends", "dark", "colours"}):
        raise BadFile(f"has {unknown[0]!r}, but knows only extends, dark and [colours]")
    usual = "light" if given.get("dark") is False else DEFAULT_THEME
    extends = str(given.get("extends", usual))
    if (base := shipped().get(extends.strip().lower())) is None:
        raise BadFile(f"names {extends!r:.40}, but can extend only {', '.join(shipped())}")
    dark, colours = given.get("dark", base.dark), given.get("colours", {})
    if not isinstance(dark, bool):
        raise BadFile("should have `dark = true` or `dark = false`")
    if not isinstance(colours, dict):
        raise BadFile("should list its colours under [colours]")
    if unknown := sorted(colours.keys() - base.colours.keys()):
        raise BadFile(f"names {unknown[0]!r}, which is none of {', '.join(base.colours)}")
    return Palette(name, dark, {**base.colours, **{k: _colour(k, v) for k, v in colours.items()}})


def _colour(role: str, given: object) -> str:
    colour = str(given).strip().lower()
    if len(colour) == 4 and colour.startswith("#"):
        colour = "#" + "".join(digit * 2 for digit in colour[1:])
    if colour in _TERMINAL_COLOURS or _HEX.fullmatch(colour):
        return colour
    raise BadFile(
        f'gives {role} as {given!r:.40}, which is neither like "#7ab4ff" nor like "bright_blue"'
    )
