"""The options that an `aginx.toml` sets for a program, other than its command line."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from hub.protocol.base import Model

Dialect = Literal["raw", "claude-stream-json", "codex-exec-json"]
Access = Literal["public", "protected", "private"]

SESSION_ID = "${SESSION_ID}"

_Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]


class CliOptions(Model):
    output: Dialect = "raw"
    resume_args: list[_Text] = Field([], description="Added from a conversation's second turn.")
    session_id_path: _Text | None = Field(None, description="The output's key that has the id.")
    env_remove: list[_Text] = []
    output_dir: _Text | None = Field(None, description="What changes there goes with the result.")

    # For the gateway.
    name: _Text | None = None
    description: _Text | None = None
    agent_type: _Text | None = None
    access: Access | None = Field(None, description="It only narrows the gateway's own mode.")
