"""`anet servers`: the health of the network's machines, as in the control room's drawer."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table, print_text
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.servers import (
    ALERT_GLYPHS,
    CHARTS,
    gigabytes,
    megabytes,
    percent,
    sparkline,
)
from anet_tui.formatting.values import STATUS_GLYPHS, age, duration
from hub.protocol.servers import Server, ServerHealth


@with_client
async def servers(
    client: Client,
    host: Annotated[str | None, typer.Argument(help="Show this one's history and agents.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the network's machines, worst first."""
    if host:
        health = await client.hub.server_health(host)
        return print_json(health) if as_json else _show(health)
    found = await client.hub.servers()
    if as_json:
        return print_json(found)
    return _summarise(found) if found else note("No machine has reported yet; run `anet up`.")


def _summarise(found: list[Server]) -> None:
    print_table(
        ["HOST", "OWNER", "HEALTH", "CPU", "MEM FREE", "DISK FREE", "AGENTS", "SEEN", "ALERTS"],
        (
            [
                *(s.hostname, s.owner, f"{ALERT_GLYPHS[s.alert_level]} {s.alert_level}"),
                *(percent(s.cpu_percent), gigabytes(s.mem_avail_gb), gigabytes(s.disk_avail_gb)),
                *(len(s.agents), age(s.last_seen), "; ".join(s.alerts) or None),
            ]
            for s in found
        ),
    )


def _show(health: ServerHealth) -> None:
    _summarise([health.server])
    for alert in health.server.alerts:
        print_text(safe_line(f"! {alert}"))
    print_text("")
    for chart in CHARTS:
        lines = (f"{span} {sparkline(health, span, chart)}" for span in health.history)
        print_text(f"{chart:<7}{'  '.join(lines)}")
    if health.server.agents:
        print_text("")
        print_table(
            ["AGENT", "STATUS", "RSS", "CPU", "UPTIME", "IN FLIGHT"],
            (
                [
                    *(a.alias, f"{STATUS_GLYPHS[a.status]} {a.status}", megabytes(a.rss_bytes)),
                    percent(a.cpu_pct),
                    None if a.uptime_seconds is None else duration(a.uptime_seconds),
                    a.in_flight_count,
                ]
                for a in health.server.agents
            ),
        )
