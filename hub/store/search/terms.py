"""Split text into index terms. This is done here so that every database finds the same items.

A term is a word, the rest of an identifier from any of its parts on, or two adjacent characters of
a script without spaces. The index only narrows a search; matches are then checked against the text.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

UNLISTED = "0" * 33
"""In place of a text's terms, where they are so many that storing them would stall the hub."""

_LONGEST_TERM = 32
_MOST_TERMS = 50_000
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff"
)
_RUN = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_PART = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d+$)")
_ACCENTS = re.compile("[\u0300-\u036f]")


class Term(NamedTuple):
    text: str
    is_start: bool
    """Whether a longer term that begins so will do."""


def fold(text: str) -> str:
    """Remove differences of case, width and accent from the text."""
    return _plain(text).casefold()


def terms_of(texts: Iterable[str]) -> str:
    terms: set[str] = set()
    # By the chunk, since a regular expression keeps other threads waiting until it returns.
    for chunk in {chunk for text in texts for chunk in text.split()}:
        for run in _RUN.finditer(_plain(chunk)):
            unspaced, word = run.groups()
            terms.update(_pairs(unspaced) if unspaced else _tails(word))
            if len(terms) > _MOST_TERMS:
                return UNLISTED
    return " ".join(terms)


def terms_for(word: str) -> Iterator[Term]:
    """Yield the terms under which any text that contains this folded word is indexed."""
    for run in _RUN.finditer(word):
        if len(unspaced := run[1] or "") > 1:
            yield from (Term(pair, False) for pair in _pairs(unspaced)[:-1])
        else:
            yield Term(run[0][:_LONGEST_TERM], bool(unspaced) or run.end() == len(word))


def _plain(text: str) -> str:
    if text.isascii():
        return text
    # By the character: normalizing a long run of accents at once takes quadratic time.
    return text.translate({ord(character): _plain_character(character) for character in set(text)})


@lru_cache(maxsize=20_000)
def _plain_character(character: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", character)))


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run))]


def _tails(word: str) -> list[str]:
    starts = [0, *(part.start() for part in _PART.finditer(word))]
    return [word[at : at + _LONGEST_TERM].casefold()[:_LONGEST_TERM] for at in starts]
