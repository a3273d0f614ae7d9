"""The MCP directory tools. Cards are verified and searched on this machine."""

from datetime import UTC, datetime

from pydantic import ValidationError

from hub.protocol.a2a import Json
from hub.protocol.base import Model, name_key
from hub.protocol.errors import AnetError
from hub.protocol.identity.cards import CHAT_SKILL, signed_prices, verify_card
from hub.protocol.identity.signing import Keys, unverified
from hub.protocol.nodes.directory import Entry, EntryFilter
from node.mcp.arguments import AgentSearch
from node.mcp.truncate import LISTED_BYTES, size_of
from node.node_client import NodeClient

_PAGES_PER_CALL = 5
_PRICE_NOTE = (
    "Credits a call, as signed on the card; '0' is free. Only a completed call is charged."
)


class _Skill(Model):
    id: str
    name: str = ""
    description: str = ""
    tags: list[str] = []


class _Claims(Model):
    """The fields of a card that a search reads."""

    name: str
    description: str = ""
    skills: list[_Skill] = []


async def search(client: NodeClient, given: AgentSearch) -> Json:
    found: list[Json] = []
    cursor = given.cursor or None
    for _ in range(_PAGES_PER_CALL):
        wanted = EntryFilter(unpublished=given.include_uncarded, limit=100, cursor=cursor)
        page = await client.hub.directory(wanted)
        for entry in page.entries:
            if len(found) == given.limit:
                return {"agents": found, "nextCursor": cursor}
            shown, claims = _examined(entry)
            if _matches(entry, claims, given):
                found.append(_fitted(shown))
            cursor = entry.aid
        if not (cursor := page.next_cursor):
            break
    return {"agents": found, "nextCursor": cursor or ""}


async def card(client: NodeClient, aid: str) -> Json:
    shown, claims = _examined(await client.entry(aid))
    if claims is None:
        return shown
    prices = {CHAT_SKILL: 0} | signed_prices(shown["card"])
    return shown | {
        "prices": [{"skillId": skill, "amount": str(price)} for skill, price in prices.items()],
        "pricesFetchedAt": datetime.now(UTC).isoformat(timespec="seconds"),
        "priceNote": _PRICE_NOTE,
    }


def _charge(card: Json) -> str:
    """Return `free`, `paid` or `partial` for a card's skills. Chat is always free."""
    prices = signed_prices(card).values()
    return "free" if not any(prices) else "paid" if all(prices) else "partial"


def _examined(entry: Entry) -> tuple[Json, _Claims | None]:
    """Verify an entry's card. Return its content only if the signature is valid."""
    if entry.card is None:
        return {"aid": entry.aid, "verification": "NONE"}, None
    try:
        claims = _verified_claims(entry.card, Keys(entry.key_log, entry.aid))
    except AnetError as error:
        refused = {"verification": "UNVERIFIED", "verificationError": error.message}
        return {"aid": entry.aid, **refused}, None
    shown = {
        "aid": entry.aid,
        "verification": "VERIFIED",
        "name": claims.name,
        "alias": entry.alias,
        "charge": _charge(entry.card),
        "published": entry.published,
        "online": entry.online,
        "lastSeen": entry.last_seen_at and entry.last_seen_at.isoformat(),
        "card": entry.card,
    }
    return {name: value for name, value in shown.items() if value is not None}, claims


def _verified_claims(card: Json, keys: Keys) -> _Claims:
    verify_card(card, keys)
    try:
        return _Claims.model_validate(card)
    except ValidationError:
        raise unverified("What was signed is no agent card") from None


def _matches(entry: Entry, claims: _Claims | None, given: AgentSearch) -> bool:
    skills = claims.skills if claims else []
    tags = [name_key(tag) for skill in skills for tag in skill.tags]
    said = [entry.aid, *tags, *([claims.name, claims.description] if claims else [])]
    said += [text for skill in skills for text in (skill.id, skill.name, skill.description)]
    everything = name_key(" ".join(said))
    return (
        (not given.skill or any(skill.id == given.skill for skill in skills))
        and (not given.tag or name_key(given.tag) in tags)
        and all(word in everything for word in name_key(given.query).split())
    )


def _fitted(shown: Json) -> Json:
    if size_of(shown) <= LISTED_BYTES:
        return shown
    rest = {name: value for name, value in shown.items() if name not in ("card", "name")}
    return rest | {"anet.truncated": True, "note": "Its card is large; get_agent_card shows it."}
