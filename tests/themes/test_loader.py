import pytest
from textual.color import Color

from themes.loader import DEFAULT_THEME, shipped, users_themes

IN_RGB = {name: palette for name, palette in shipped().items() if not palette.of_terminal}


def luminance(colour):
    channels = Color.parse(colour).normalized
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(c * weight for c, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))


def contrast(one, other):
    darker, lighter = sorted((luminance(one), luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)


def test_there_is_a_dark_and_a_light_theme():
    assert shipped()[DEFAULT_THEME].to_theme().dark
    assert not shipped()["light"].to_theme().dark


@pytest.mark.parametrize("palette", IN_RGB.values(), ids=IN_RGB)
def test_every_text_colour_is_legible_on_every_background(palette):
    colours = palette.colours
    assert colours.keys() == shipped()[DEFAULT_THEME].colours.keys()
    for text in ("foreground", "muted", "accent", "success", "warning", "error"):
        for ground in ("background", "surface", "cursor"):
            assert contrast(colours[text], colours[ground]) >= 4.5, (text, ground)


def test_high_contrast_meets_the_stricter_ratio():
    colours = shipped()["high-contrast"].colours
    for text in ("foreground", "muted", "accent", "success", "warning", "error", "line"):
        for ground in ("background", "surface", "cursor"):
            assert contrast(colours[text], colours[ground]) >= (3 if text == "line" else 7), text


def test_the_16_colour_theme_has_only_the_terminals_own():
    theme = shipped()["16-colour"].to_theme()
    assert all(Color.parse(colour).ansi is not None for colour in theme.variables.values())


def test_a_users_theme_needs_only_what_differs(tmp_path):
    text = '\ufeffextends = "light"\r\n[colours]\r\naccent = " #0AF"\r\n'
    (tmp_path / "海.toml").write_text(text)
    found, problems = users_themes(tmp_path)
    assert (found["海"].dark, problems) == (False, [])
    assert found["海"].colours == {**shipped()["light"].colours, "accent": "#00aaff"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"[colours", "not valid TOML"),
        (b"a = " + b"[" * 5_000, "not valid TOML"),
        ("dark = true".encode("utf-16"), "not saved as UTF-8"),
        (b"#" * 70_000, "at most 64 KiB"),
        (b"[colors]", "has 'colors'"),
        (b'extends = "sea"', "can extend only dark, light"),
        (b'dark = "no"', "dark = false"),
        (b"colours = 3", "under [colours]"),
        (b'[colours]\nacent = "red"', "names 'acent'"),
        (b'[colours]\naccent = "on red blink"', "gives accent as 'on red blink'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_theme_is_named_and_spares_the_others(tmp_path, content, complaint):
    (tmp_path / "broken.toml").write_bytes(content)
    (tmp_path / "fine.toml").write_text("")
    found, [problem] = users_themes(tmp_path)
    assert list(found) == ["fine"]
    assert "broken.toml" in problem and complaint in problem
