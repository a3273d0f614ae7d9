"""`anet audit`: a node's signed record of what it did."""

import re
import shutil
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.nodes.peers import identify
from anet_tui.cli.support.common import with_node_client
from anet_tui.cli.support.output import AsJson, note, print_answer, print_json, print_table
from anet_tui.cli.support.paths import require_empty, writing
from anet_tui.client.client import Client
from anet_tui.formatting.values import local_time, short_id
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import AID
from node.config.selection import current_identity
from node.identity.chain import MOST_ENTRIES_AT_ONCE, ChainEntry, ChainQuery, Head
from node.identity.export import ENTRIES, HEAD, KEY_LOG, line_of

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@with_node_client
async def audit(
    client: Client,
    since: Annotated[
        str | None, typer.Option(help="Such as 30m, 2h, 7d, or a date and time.")
    ] = None,
    peer: Annotated[str | None, typer.Option(help="An AID, or a user's name or id.")] = None,
    event_type: Annotated[
        str | None, typer.Option("--type", help="Such as interaction.receipt.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit", "-n", min=1, max=MOST_ENTRIES_AT_ONCE, help="The latest so many; 50."
        ),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write all of it, for `anet verify --chain`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read or export the identity's chain. It holds ids and hashes, never a task's content."""
    aid = current_identity(client.home).identity().aid
    if export:
        if since or peer or event_type or limit:
            raise typer.BadParameter("--export writes the whole chain, and takes no filter.")
        head = await _export(client, aid, export)
        note(f"{head.length:,} entries are in {export}; keep this head for `verify --head`.")
        return print_answer(as_json, head, head.head_id or "")
    query = build(
        ChainQuery,
        limit=limit or 50,
        event_type=event_type and "anet." + event_type.removeprefix("anet."),
        peer=peer if not peer or AID.fullmatch(peer) else await identify(client, None, peer),
        not_before=int(max(_moment(since), 0) * 1000) if since else 0,
    )
    entries = await client.daemon.chain_entries(aid, query)
    if as_json:
        print_json(entries)
    elif entries:
        print_table(["SEQ", "TIME", "EVENT", "TASK", "FACTS"], map(_row, entries))
    else:
        note("No entry matches.")
    if len(entries) == query.limit and entries[0].seq:
        note("There may be older ones; raise --limit, or use --export.")
    return None


async def _export(client: Client, aid: str, folder: Path) -> Head:
    """Export the chain page by page, up to its head at the start. A failure leaves no files."""
    require_empty(folder)
    state = await client.daemon.chain(aid)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=folder, prefix=".exporting-"))
        try:
            with (staging / ENTRIES).open("wb") as file:
                for start in range(0, state.head.length, MOST_ENTRIES_AT_ONCE):
                    count = min(state.head.length - start, MOST_ENTRIES_AT_ONCE)
                    query = ChainQuery(since=start, limit=count)
                    file.writelines(map(line_of, await client.daemon.chain_entries(aid, query)))
            (staging / KEY_LOG).write_text(state.key_log.model_dump_json(indent=2) + "\n")
            (staging / HEAD).write_text(state.head.model_dump_json(indent=2) + "\n")
            for name in (ENTRIES, KEY_LOG, HEAD):
                (staging / name).rename(folder / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return state.head


def _moment(since: str) -> float:
    if ago := re.fullmatch(r"([0-9]{1,9})([smhd])", since):
        return time.time() - int(ago[1]) * _UNITS[ago[2]]
    try:
        return datetime.fromisoformat(since).timestamp()
    except (OverflowError, ValueError):
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{since[:40]!r} is no time; write 30m, 2h or 7d, or a date such as 2026-01-31.",
        ) from None


def _row(entry: ChainEntry) -> list[object]:
    facts = {name: value for name, value in entry.payload.items() if not name.endswith("_cid")}
    task_id = facts.pop("task_id", None)
    return [
        entry.seq,
        local_time(datetime.fromtimestamp(entry.timestamp / 1000, UTC)),
        entry.event_type.removeprefix("anet."),
        task_id and short_id(task_id),
        " ".join(f"{name}={value}" for name, value in facts.items()),
    ]
