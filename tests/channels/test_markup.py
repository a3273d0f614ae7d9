"""Markdown as Telegram's messages."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from channels.markdown_escape import fenced, literal
from channels.telegram.markup import render, split
from tests.support.telegram import check_entities, units

PIECES = st.sampled_from(
    [
        *("**", "*", "~~", "`", "\n```py\n", "\n```\n", "\n> ", "\n- ", "\n1. ", "\n# ", "\n\n"),
        *("[a](https://example.com/p)", "[b](src/a.py)", "word ", "🙂" * 700, "x" * 3000, " " * 50),
        *("`c` **d** " * 70, "\n|a|b|\n|-|-|\n|1|2|\n", "<b>&amp;"),
    ]
)


@given(st.lists(PIECES, max_size=25).map("".join), st.booleans())
def test_every_part_keeps_the_rules_and_no_text_is_lost(text, markdown):
    parts = split(text, markdown)
    for part in parts:
        assert part.text.strip()
        assert units(part.plain) <= 4096
        entities = [
            {"type": style, "offset": units(part.text[:a]), "length": units(part.text[a:b])}
            for a, b, style, _ in part.spans
        ]
        check_entities(part.text, entities)
    whole = render(text)[0] if markdown else text
    assert "".join("".join(part.text for part in parts).split()) == "".join(whole.split())
    assert sum(part.text.count("🙂") for part in parts) == text.count("🙂")


@pytest.mark.parametrize(
    ("markdown", "text", "styled"),
    [
        (
            "# Title\n\n*a* ~~b~~",
            "Title\n\na b",
            [("bold", "Title"), ("italic", "a"), ("strikethrough", "b")],
        ),
        ("**a `b` c**", "a b c", [("bold", "a "), ("code", "b"), ("bold", " c")]),
        ("3. a\n   - b\n4. c", "3. a\n    • b\n4. c", []),
        ("[a](src/a.py) <https://x.example>", "a (src/a.py) https://x.example", []),
        ("List<int> & <b>x</b>", "List<int> & <b>x</b>", []),
        ("> a\n> > b", "a\n\nb", [("blockquote", "a\n\nb")]),
        ("|a|bb|\n|-|-|\n|ccc|d|", "a    bb\nccc  d", [("pre", "a    bb\nccc  d")]),
        ("[only]: https://x.example", "[only]: https://x.example", []),
        (">" * 300 + " deep", ">" * 300 + " deep", []),
    ],
)
def test_rendering(markdown, text, styled):
    rendered, spans = render(markdown)
    assert (rendered, [(s.style, rendered[s.start : s.end]) for s in spans]) == (text, styled)


def test_a_long_block_of_code_is_code_in_every_part():
    parts = split("```py\n" + "    print(1)\n" * 1000 + "```", True)
    assert len(parts) == 4
    for part in parts:
        assert part.spans == ((0, len(part.text), "pre", "py"),)
        assert set(part.text.split("\n")) == {"    print(1)"}


@given(st.text("`*_~[]()<>&#|\\!a: /\n", min_size=1))
def test_other_peoples_text_stays_text(text):
    assert render(f"x {literal(text)} x") == (f"x {' '.join(text.split())} x", [])
    assert render(fenced(f"x{text}x"))[0] == f"x{text}x"
