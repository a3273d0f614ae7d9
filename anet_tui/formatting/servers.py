"""Formats a machine's health readings, for `anet servers` and the servers drawer."""

from datetime import UTC, datetime

from hub.protocol.servers import RANGES, Bucket, Range, Server, ServerHealth

ALERT_GLYPHS = {"green": "●", "yellow": "▲", "red": "✗"}
CHARTS = ("cpu", "memory", "disk")

_BARS = "▁▂▃▄▅▆▇█"
_NO_SAMPLE = "·"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}%"


def gigabytes(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f} GB"


def megabytes(size: int | None) -> str:
    return "-" if size is None else f"{size / 2**20:.0f} MB"


def sparkline(health: ServerHealth, span: Range, chart: str, now: datetime | None = None) -> str:
    """Draw one bar per time bucket, oldest first, with a dot where nothing was reported."""
    minutes, step = RANGES[span]
    newest = int((now or datetime.now(UTC)).timestamp()) // (60 * step)
    shares = {
        int(bucket.ts.timestamp()) // (60 * step): _share(health.server, bucket, chart)
        for bucket in health.history[span]
    }
    marks = (shares.get(number) for number in range(newest - minutes // step + 1, newest + 1))
    return "".join(_NO_SAMPLE if s is None else _BARS[min(int(s * 8), 7)] for s in marks)


def _share(server: Server, bucket: Bucket, chart: str) -> float | None:
    if chart == "cpu":
        return None if bucket.cpu_pct is None else bucket.cpu_pct / 100
    free, total = {
        "memory": (bucket.mem_avail_gb, server.mem_total_gb),
        "disk": (bucket.disk_avail_gb, server.disk_total_gb),
    }[chart]
    return max(1 - free / total, 0) if free is not None and total else None
