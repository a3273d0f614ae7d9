"""Input that is nearly right, which reaches deeper into a parser than noise does."""

import random

ODD = [
    *"\0\r\n\t \"'\\/*#%&?@:;,.=-[]{}()<>|`$~+_0",
    *("\x1b", "\x1b[", "\x7f", "\x85", "\ufeff", "\u2028", "\u202e", "\u0301", "é", "İ", "ß", "ﬃ"),
    *("²", "٣", "漢", "🙂", "%00", "%ff", "%2F", "\\u0000", "\\ud800", "..", "//", "/*", "*/"),
    *("9" * 30, "-1", "1e999", "NaN", "null", "true", "[" * 70, "x" * 300),
]


def mutants(samples, count=1500):
    """Seeded, so a failure comes back on the next run."""
    chance = random.Random(11)
    yield from samples
    for _ in range(count):
        text = chance.choice(samples)
        for _ in range(chance.choice((1, 1, 2, 4))):
            start = chance.randrange(len(text) + 1)
            end = start + chance.choice((0, 0, 1, 3, 10))
            other = chance.choice(samples)
            at = chance.randrange(len(other))
            new = chance.choice(("", chance.choice(ODD), chance.choice(ODD), other[at : at + 8]))
            text = text[:start] + new + text[end:]
        yield text
