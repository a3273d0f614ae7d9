"""`anet find`, `anet card`, and publishing. A card is shown only after it is verified."""

from collections.abc import AsyncIterator
from typing import Annotated, NamedTuple

import typer
from pydantic import ValidationError

from anet_tui.cli.support.common import NodeName, Yes, given, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table, print_text
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from hub.client.pages import pages
from hub.protocol.base import Model, build, name_key
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.cards import signed_address, signed_prices, verify_card
from hub.protocol.identity.keys import AID
from hub.protocol.identity.signing import Keys, unverified
from hub.protocol.nodes.directory import Entry, EntryFilter, Listing
from hub.protocol.nodes.inbound import InboundChange
from node.config.selection import named_folder

Tags = Annotated[list[str] | None, typer.Option("--tag", help="May be repeated.")]

_PAGE = 100


class _Skill(Model):
    id: str = ""
    description: str = ""
    tags: list[str] = []


class _Card(Model):
    name: str
    description: str = ""
    skills: list[_Skill] = []

    @property
    def tags(self) -> list[str]:
        return list(dict.fromkeys(tag for skill in self.skills for tag in skill.tags))


class _Found(NamedTuple):
    entry: Entry
    card: _Card | None
    error: str | None = None

    @property
    def address(self) -> str | None:
        return signed_address(self.entry.card or {}) if self.card else None

    def matches(self, words: list[str], tags: list[str]) -> bool:
        card = self.card or _Card(name="")
        said = [card.name, card.description, *card.tags, *(s.description for s in card.skills)]
        text = name_key(" ".join(said))
        return set(map(name_key, tags)) <= set(map(name_key, card.tags)) and all(
            name_key(word) in text or word == self.entry.aid for word in words
        )

    def as_json(self) -> dict[str, object]:
        if self.card is None:
            return {"aid": self.entry.aid, "verified": False, "error": self.error}
        facts = self.entry.model_dump(mode="json")
        said = {"name": self.card.name, "tags": self.card.tags, "address": self.address}
        return {"verified": True, **said, "prices": signed_prices(self.entry.card or {}), **facts}

    def row(self) -> list[str]:
        if self.card is None:
            return ["(unverified)", self.entry.aid, "-", self.error or ""]
        online = "yes" if self.entry.online else "no"
        return [self.card.name[:60], self.entry.aid, online, self.card.description]


@with_client
async def find(
    client: Client,
    query: Annotated[
        list[str] | None, typer.Argument(help="Words that a card must have. They stay here.")
    ] = None,
    tags: Tags = None,
    unpublished: Annotated[
        bool, typer.Option("--all", help="Also this network's unpublished nodes.")
    ] = False,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Search the hub's published cards, verifying each."""
    words, shown, passed_over = " ".join(query or []).split(), list[_Found](), 0
    async for entry in _directory(client, unpublished):
        try:
            found = _Found(entry, _verified(entry))
        except AnetError as error:
            found = _Found(entry, None, error.message)
        if not found.matches(words, tags or []):
            passed_over += found.card is None
        elif len(shown) == limit:
            note("There are more; raise --limit, or narrow the search.")
            break
        else:
            shown.append(found)
    if as_json:
        print_json([found.as_json() for found in shown])
    elif shown:
        print_table(["NAME", "AID", "ONLINE", "DESCRIPTION"], (found.row() for found in shown))
        # Below the table, where no address is shortened to fit.
        if addresses := [f"{f.row()[0]}  {f.address}" for f in shown if f.address]:
            print_text("\n".join(["", *map(safe_line, addresses)]))
    else:
        note("No published card matches; `anet node publish` adds one of yours.")
    if passed_over:
        note(f"Cards that do not verify were not searched ({passed_over}); `anet find` lists them.")


@with_client
async def card(client: Client, node: NodeName, as_json: AsJson = False) -> None:
    """Show a node's card, with its skills and their signed prices, once it has verified."""
    entry = await verified_entry(client, node)
    said = _Card.model_validate(entry.card)
    if as_json:
        return print_json(_Found(entry, said).as_json())
    facts = {
        "Name": said.name,
        "AID": entry.aid,
        "Card": f"verified, signed with key #{len(entry.key_log.rotations)}",
        "Published": "yes" if entry.published else "no",
        "Online": "yes" if entry.online else "no",
        "Tags": ", ".join(said.tags),
        "About": said.description,
    }
    if address := signed_address(entry.card or {}):
        facts["Address"] = address
    print_text("\n".join(f"{name:<10} {safe_line(fact)}" for name, fact in facts.items()))
    if prices := signed_prices(entry.card or {}):
        about = {skill.id: skill.description for skill in said.skills}
        print_text("")
        print_table(
            ["SKILL", "SIGNED PRICE", "DESCRIPTION"],
            ([name, counted(price, "credit"), about.get(name)] for name, price in prices.items()),
        )
    return None


@with_client
async def publish(
    client: Client,
    node: NodeName,
    description: Annotated[str | None, typer.Option(help="What it is good for.")] = None,
    tags: Tags = None,
    yes: Yes = False,
) -> None:
    """Let other networks on the hub find a node and send it tasks. Prints its AID."""
    folder = named_folder(client.home, node, "publish it on the machine that runs it")
    aid = folder.identity().aid
    changes = given(published=True, description=description, tags=tags)
    listing = build(Listing, **dict(await client.daemon.listing(aid)) | changes)
    confirm_as_operator(f"Let everyone on the hub find {folder.alias} and send it tasks?", yes)
    await client.daemon.change_listing(aid, listing)
    policy = (await client.daemon.change_inbound(aid, InboundChange())).policy
    note(f"{folder.alias} is published, and its inbound policy is `{policy}`.")
    print_text(aid)


@with_client
async def unpublish(client: Client, node: NodeName) -> None:
    """Take a node out of the directory, and out of other networks' reach."""
    folder = named_folder(client.home, node, "unpublish it on the machine that runs it")
    aid = folder.identity().aid
    listing = await client.daemon.listing(aid)
    await client.daemon.change_listing(aid, listing.model_copy(update={"published": False}))
    note(f"{folder.alias} is not published.")


async def verified_entry(client: Client, node: str) -> Entry:
    entry = await client.hub.entry(node)
    if AID.fullmatch(node) and entry.aid != node:
        raise unverified("The hub answered with another identity's card")
    _verified(entry)
    return entry


async def _directory(client: Client, unpublished: bool) -> AsyncIterator[Entry]:
    wanted = EntryFilter(unpublished=unpublished, limit=_PAGE)
    async for page in pages(client.hub.directory, wanted):
        for entry in page.entries:
            yield entry


def _verified(entry: Entry) -> _Card:
    if entry.card is None:
        raise AnetError(Reason.NOT_FOUND, "The node has signed no card yet; it does on connecting.")
    verify_card(entry.card, Keys(entry.key_log, entry.aid))
    try:
        return _Card.model_validate(entry.card)
    except ValidationError:
        raise unverified("What was signed is no agent card") from None
