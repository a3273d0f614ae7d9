"""The base class, field types and validators of all wire models."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PlainSerializer,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
)

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason

M = TypeVar("M", bound=BaseModel)

_ALIAS = re.compile(r"\w[\w.-]*")


class Model(BaseModel):
    # Input stays out of validation errors because it may hold a secret.
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


def check_text(text: str, what: str = "The text", limit: int = limits.TEXT_BYTES) -> str:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise AnetError(
            Reason.INVALID_INPUT, f"{what} is not valid UTF-8; convert it and send it again."
        ) from None
    if size > limit:
        raise limits.too_large(what, limit)
    return text


def _check_request_text(text: str) -> str:
    if not text.strip():
        raise AnetError(Reason.INVALID_INPUT, "The text is empty; say what the node should do.")
    return check_text(text)


def normal_alias(alias: str) -> str:
    return unicodedata.normalize("NFC", alias)


def name_key(name: str) -> str:
    """Case-fold a name, since names that differ only in case confuse people and macOS."""
    return normal_alias(name).casefold()


def check_alias(alias: str) -> str:
    """Validate and normalize the alias of an anet node, which also names its folder."""
    alias = normal_alias(alias)
    # Vowel signs of scripts such as Devanagari are marks, which \w does not match.
    letters = "".join(c for c in alias if not unicodedata.category(c).startswith("M"))
    if not _ALIAS.fullmatch(letters) or len(alias) > limits.ALIAS_CHARACTERS:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{alias[:80]!r} cannot name a node; use up to {limits.ALIAS_CHARACTERS} letters, "
            "digits, '_', '-' and '.', starting with a letter or digit.",
        )
    return alias


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


# CommHub's way to write a time: UTC, with no zone.
Stamp = Annotated[
    datetime,
    AfterValidator(lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC)),
    PlainSerializer(stamp, when_used="json"),
    WithJsonSchema({"type": "string", "examples": ["2026-01-31 23:59:59"]}),
]
RequestText = Annotated[str, AfterValidator(_check_request_text)]
ResultText = Annotated[
    str, AfterValidator(lambda text: check_text(text, "The result", limits.RESULT_BYTES))
]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Sentence = Annotated[str, StringConstraints(max_length=4_000)]


def describe_problems(problems: Iterable[Mapping[str, Any]]) -> str:
    """Format Pydantic's first validation error as `field: what is wrong`."""
    problem = next(iter(problems))
    place = ".".join(str(part) for part in problem["loc"] if part not in ("body", "query", "path"))
    complaint = str(problem["msg"]).removeprefix("Value error, ")
    complaint = complaint[0].lower() + complaint[1:]
    return f"{place}: {complaint}" if place else complaint


def invalid_input(problems: Iterable[Mapping[str, Any]]) -> AnetError:
    return AnetError(
        Reason.INVALID_INPUT,
        f"Invalid input ({describe_problems(problems)}); correct it and retry.",
    )


def build(model: type[M], /, **fields: object) -> M:
    """Build a model from user input. Raise `AnetError` if the input is invalid."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_input(error.errors()) from None
