"""`anet search`."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import Limit, NodeOption, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table
from anet_tui.client.client import Client
from anet_tui.formatting.values import age, short_id
from hub.client.pages import pages
from hub.protocol.base import build
from hub.protocol.search import Hit, Kind, SearchQuery

_PAGE = 100


@with_client
async def search(
    client: Client,
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="All must occur.")],
    kind: Annotated[Kind | None, typer.Option(help="Only tasks, or only messages.")] = None,
    node: NodeOption = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """Find words in all tasks, results and messages that you may read."""
    wanted = build(SearchQuery, words=" ".join(words), kind=kind, node=node, limit=_PAGE)
    hits: list[Hit] = []
    async for page in pages(client.hub.search, wanted, limit, lambda page: page.hits):
        hits += page.hits
    if as_json:
        print_json(hits)
    elif hits:
        print_table(["ID", "AGE", "FROM", "TO", "STATE", "IN", "MATCH"], map(_row, hits))
    else:
        note("Nothing that you may read has all of these words.")
    if page.next_cursor and not as_json:
        note("There may be older matches; raise --limit, or add a word.")
    if page.indexing:
        note("The hub is still indexing older items, so some may be missing; search again soon.")


def _row(hit: Hit) -> list[str]:
    return [
        *(short_id(hit.id), age(hit.created_at), hit.sender, hit.to),
        *(hit.state or "message", hit.found_in),
        hit.excerpt.before + hit.excerpt.match + hit.excerpt.after,
    ]
