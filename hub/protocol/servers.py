"""The health of the machines that agents run on. The field names are CommHub's."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from hub.protocol.base import Model, Name
from hub.protocol.nodes.models import NodeStatus

AlertLevel = Literal["green", "yellow", "red"]
Range = Literal["5m", "1h", "24h"]

SAMPLE_SECONDS = 15
RANGES: dict[Range, tuple[int, int]] = {"5m": (5, 1), "1h": (60, 5), "24h": (24 * 60, 60)}
"""How many minutes each range covers, and how many one of its buckets."""


def _none_if_wrong(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


# A node with bad telemetry must still get work, so a wrong value is only an unknown one.
Lenient = WrapValidator(_none_if_wrong)
Reading = Annotated[Annotated[float, Field(ge=0, le=1e15)] | None, Lenient]
WholeReading = Annotated[Annotated[int, Field(ge=0, le=10**15)] | None, Lenient]


class HostReadings(Model):
    cpu_load_1min: Reading = None
    cpu_cores: WholeReading = None
    mem_total_gb: Reading = None
    mem_used_gb: Reading = None
    mem_avail_gb: Reading = None
    disk_total_gb: Reading = None
    disk_used_gb: Reading = None
    disk_avail_gb: Reading = None

    @property
    def cpu_pct(self) -> float | None:
        if self.cpu_load_1min is None or not self.cpu_cores:
            return None
        return round(100 * self.cpu_load_1min / self.cpu_cores, 1)


class HostSample(HostReadings):
    hostname: Annotated[Name | None, Lenient] = None
    ip: Annotated[Name | None, Lenient] = None


class ProcessSample(Model):
    """The resource use of an agent's whole process tree."""

    rss_bytes: WholeReading = None
    cpu_pct: Reading = None
    uptime_seconds: Reading = None
    in_flight_count: WholeReading = None


class HostReport(Model):
    host: HostSample
    agents: dict[Name, ProcessSample] = Field({}, description="By node id.", max_length=10_000)


class Agent(ProcessSample):
    node_id: str
    alias: str
    runtime: str | None
    status: NodeStatus
    owner_id: str
    managed: bool = Field(description="Whether anet runs it, and so can stop and restart it.")


class Server(HostSample):
    id: str
    hostname: str
    owner: str
    last_seen: datetime
    stale: bool = Field(description="It has stopped reporting, so its readings are old.")
    cpu_percent: float | None = Field(description="The one-minute load, per core.")
    alert_level: AlertLevel
    alerts: list[str]
    agents: list[Agent]


class Bucket(Model):
    ts: datetime
    count: int
    cpu_pct: float | None
    cpu_load_1min: float | None
    mem_avail_gb: float | None
    mem_used_gb: float | None
    disk_avail_gb: float | None
    disk_used_gb: float | None


class ServerHealth(Model):
    server: Server
    history: dict[Range, list[Bucket]] = Field(description="Oldest first, without empty buckets.")
