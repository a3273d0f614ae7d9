import pytest
from textual.color import Color

from themes.loader import DEFAULT_THEME, shipped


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


@pytest.mark.parametrize("palette", shipped().values(), ids=shipped())
def test_every_text_colour_is_legible_on_every_background(palette):
    colours = palette.colours
    assert colours.keys() == shipped()[DEFAULT_THEME].colours.keys()
    for text in ("foreground", "muted", "accent", "success", "warning", "error"):
        for ground in ("background", "surface", "cursor"):
            assert contrast(colours[text], colours[ground]) >= 4.5, (text, ground)
