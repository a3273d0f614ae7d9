"""Build, sign and verify A2A agent cards. Readers verify a card instead of trusting the hub."""

import json
import time
from collections.abc import Mapping
from typing import Any

from hub.protocol.errors import AnetError
from hub.protocol.identity.signing import Keys, Signer, canonical, encode, unverified
from hub.protocol.nodes.directory import Card, Listing
from hub.protocol.payments.skills import LONGEST_CALL_SECONDS, Offer

CARD_EXTENSION = "https://agentnetwork.org.cn/a2a/ext/anet-card/v1"
PRICE_EXTENSION = "https://agentnetwork.org.cn/a2a/ext/anet-price/v1"
SCHEMA_EXTENSION = "urn:anet:argument-schemas:1"
TIMEOUT_EXTENSION = "urn:anet:paid-timeouts:1"
ADDRESS_EXTENSION = "urn:anet:agent-url:1"
X402_EXTENSION = "https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2"
CHAT_SKILL = "chat"

_JSON = ["application/json"]
_ANY_MEDIA = ["text/plain", "*/*"]
_SIGNATURES_TRIED = 8


def unsigned_card(alias: str, listing: Listing, url: str, version: str) -> Card:
    description = listing.description or f"The anet node {alias}."
    skill = {"id": CHAT_SKILL, "name": "Chat", "description": description}
    return {
        "name": alias,
        "description": description,
        "version": version,
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        ],
        "capabilities": {"streaming": True},
        "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        # SDKs disagree on whether an empty value is signed, so the card has none.
        "securityRequirements": [{"schemes": {"token": {"list": ["anet"]}}}],
        "defaultInputModes": _ANY_MEDIA,
        "defaultOutputModes": _ANY_MEDIA,
        "skills": [skill | {"tags": listing.tags or [CHAT_SKILL]}],
    }


def make_card(
    signer: Signer,
    alias: str,
    listing: Listing,
    url: str,
    version: str,
    offers: Mapping[str, Offer] | None = None,
    address: str | None = None,
) -> Card:
    card = unsigned_card(alias, listing, url, version)
    public = {name: offer for name, offer in (offers or {}).items() if not offer.allow_only}
    issued = {"aid": signer.aid, "seq": int(time.time())}
    card["capabilities"]["extensions"] = [
        {"uri": CARD_EXTENSION, "params": issued},
        *([{"uri": ADDRESS_EXTENSION, "params": {"url": address}}] if address else []),
        *_terms(public),
    ]
    card["skills"] += [
        {"id": name, "name": name, "description": offer.description or name}
        | {"tags": offer.tags or [name], "inputModes": _JSON, "outputModes": _JSON}
        for name, offer in public.items()
    ]
    protected, _, signature = signer.jws(card).split(".")
    return card | {"signatures": [{"protected": protected, "signature": signature}]}


def _terms(offers: Mapping[str, Offer]) -> list[dict[str, Any]]:
    """Build the card's skill extensions. Numbers and schemas are text, which SDKs sign alike."""
    prices = [{"skillId": name, "amount": str(offer.price)} for name, offer in offers.items()]
    schemas = {name: json.dumps(o.args_schema) for name, o in offers.items() if o.args_schema}
    extensions: list[dict[str, Any]] = []
    if prices:
        extensions.append({"uri": PRICE_EXTENSION, "params": {"asset": "credit", "prices": prices}})
    if schemas:
        extensions.append({"uri": SCHEMA_EXTENSION, "params": schemas})
    if timeouts := {name: f"{o.timeout:g}" for name, o in offers.items() if o.price}:
        extensions += [{"uri": TIMEOUT_EXTENSION, "params": timeouts}, {"uri": X402_EXTENSION}]
    return extensions


def signed_prices(card: Card) -> dict[str, int]:
    """Return each skill's price from a verified card."""
    try:
        return {
            str(price["skillId"]): int(price["amount"])
            for extension in card["capabilities"]["extensions"]
            if extension["uri"] == PRICE_EXTENSION
            for price in extension["params"]["prices"]
        }
    except (LookupError, TypeError, ValueError):
        return {}


def signed_timeout(card: Card, skill: str) -> float | None:
    """Return a priced skill's time-out in seconds from a verified card."""
    try:
        extensions = card["capabilities"]["extensions"]
        found = (float(e["params"][skill]) for e in extensions if e["uri"] == TIMEOUT_EXTENSION)
        return next((seconds for seconds in found if 0 < seconds <= LONGEST_CALL_SECONDS), None)
    except (LookupError, TypeError, ValueError, OverflowError):
        return None


def signed_address(card: Card) -> str | None:
    """Return the node's `agent://` address from a verified card."""
    try:
        extensions = card["capabilities"]["extensions"]
        found = (str(e["params"]["url"]) for e in extensions if e["uri"] == ADDRESS_EXTENSION)
        return next(found, None)
    except (LookupError, TypeError):
        return None


def verify_card(card: Card, keys: Keys) -> None:
    """Raise unless the node's current key signed the card. Older keys do not count."""
    problems = []
    for jws in _signatures(card):
        try:
            if keys.open(jws, "card")[0] == keys.current:
                return
            problems.append(unverified("The card was signed with a key that has been replaced"))
        except AnetError as error:
            problems.append(error)
    raise next(iter(problems), unverified("The card has no signature that could be checked"))


def key_set(keys: Keys) -> dict[str, Any]:
    """Return the key that signs the node's cards, as a JWKS (RFC 7517, RFC 8037)."""
    key = {"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig"}
    named = {"kid": f"did:anet:{keys.aid}#{keys.current}", "x": keys.public_key(keys.current)}
    return {"keys": [key | named]}


def _signatures(card: Card) -> list[str]:
    try:
        signed = {name: value for name, value in card.items() if name != "signatures"}
        payload = encode(canonical(_without_empty(signed)))
        found = card["signatures"][:_SIGNATURES_TRIED]
        return [f"{one['protected']}.{payload}.{one['signature']}" for one in found]
    except (LookupError, TypeError, ValueError):
        return []


def _without_empty(value: Any) -> Any:
    """Remove empty values recursively, as a2a-sdk does before it signs."""
    if isinstance(value, dict):
        kept = {name: _without_empty(item) for name, item in value.items()}
        return {name: item for name, item in kept.items() if item not in (None, "", [], {})}
    if isinstance(value, list):
        return [item for item in map(_without_empty, value) if item not in (None, "", [], {})]
    return value
