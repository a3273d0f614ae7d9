"""Models of a gateway's replies, with only the fields that the client reads."""

from typing import Annotated

from pydantic import AliasPath, Base64Bytes, ConfigDict, Field
from pydantic.alias_generators import to_camel

from hub.protocol.base import Model, Name


class _Reply(Model):
    model_config = ConfigDict(alias_generator=to_camel)


class ReturnedFile(_Reply):
    name: Name
    content: Base64Bytes = Field(alias="contentBase64")


class PromptReply(_Reply):
    stop_reason: str
    session_id: str | None = None
    response: str | None = None
    cost_usd: Annotated[float, Field(ge=0, le=1e9)] | None = None
    files: list[ReturnedFile] = []


class Listed(Model):
    id: str
    name: str | None = None
    description: str | None = None
    agent_type: str | None = None


class Agents(_Reply):
    agents: list[Listed]


class Initialized(_Reply):
    authenticated: bool = False
    max_line_bytes: int | None = None


class Bound(_Reply):
    token: str = Field(repr=False)


class PromptChunk(_Reply):
    text: str = ""
    status: str | None = None
    session_id: str | None = None


class RpcRefusal(_Reply):
    code: int = 0
    message: str = ""
    reason: object = Field(None, validation_alias=AliasPath("data", "reason"))
    session_id: str | None = Field(None, validation_alias=AliasPath("data", "sessionId"))
