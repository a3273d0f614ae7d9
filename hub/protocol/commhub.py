"""Status reports from external workers, which anet does not run. The field names are CommHub's."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from hub.protocol.base import Model, Name

ReportedStatus = Literal["working", "idle", "blocked", "error", "waiting_input", "offline"]
Short = Annotated[str, StringConstraints(max_length=200)]
Path = Annotated[str, StringConstraints(max_length=1_000)]
Score = Annotated[float, Field(ge=0, le=10)]


class WorkerReport(Model):
    """A worker's status report. An omitted field keeps its last value."""

    resume_id: Name = Field(description="Names this run of the worker.")
    status: ReportedStatus
    task: str | None = Field(None, max_length=10_000, description="The id or text of its task.")
    output: str | None = Field(None, max_length=50_000, description="4,000 characters are kept.")
    score: Score | None = None
    progress: float | None = Field(None, ge=0, le=100)
    server: Short | None = None
    hostname: Short | None = None
    agent: str | None = Field(None, max_length=100)
    project_dir: Path | None = None
    version: str | None = Field(None, max_length=100)
    tmux_name: Short | None = None
    node_id: Short | None = None
    session_id: Short | None = None
    config_path: Path | None = None
    channels: str | None = Field(None, max_length=2_000, description="A JSON array, as text.")
    model: Short | None = None
    node_name: Short | None = None


class CompletionReport(Model):
    artifacts: list[Annotated[str, StringConstraints(max_length=2_000)]] | None = Field(
        None, max_length=50
    )
    score: Score | None = None
    duration_minutes: float | None = Field(None, ge=0, le=1e9)
