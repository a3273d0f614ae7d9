"""A node's public card and inbound policy. The node, not the hub, makes the final check."""

import asyncio
import contextlib
import json
from importlib.metadata import version

from hub.client.link import HubLink
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.identity.cards import CHAT_SKILL, make_card
from hub.protocol.nodes.directory import CARD_BYTES, Card, Listing, NodeProfile
from hub.protocol.nodes.inbound import Inbound, InboundChange, InboundPolicy
from hub.protocol.payments.skills import Terms
from hub.protocol.tasks.work import Assignment
from node.config.folder import NodeFolder
from node.gateway.settings import node_address
from node.home import Home
from node.home_files import read_or_default, write_model
from node.identity.notary import Notary
from node.runtimes.catalog import RuntimeInfo
from node.skills.definition import Skill, Skills

_VERSION = version("anet-tui")
_PUBLISH_SECONDS = 5


class PublishedProfile:
    def __init__(self, folder: NodeFolder, link: HubLink, notary: Notary, hub_url: str) -> None:
        self.runtime: RuntimeInfo | None = None
        self._folder = folder
        self._link = link
        self._notary = notary
        self._hub_url = hub_url
        self._publishing = asyncio.Lock()

    def inbound(self) -> Inbound:
        """Read the inbound policy from disk each time, so manual edits apply at once."""
        return read_or_default(self._folder.path / "inbound.json", Inbound)

    def listing(self) -> Listing:
        return read_or_default(self._folder.path / "card.json", Listing)

    def skills(self) -> dict[str, Skill]:
        return read_or_default(self._folder.path / "skills.json", Skills).skills

    def admits(self, work: Assignment) -> bool:
        if work.skill:
            policy = self._inbound_policy()
            served = policy.serves(work.skill, work.strangers)
            return work.paid or (served and not policy.skills[work.skill].price)
        if not work.strangers:
            return True
        ruling = self._inbound_policy().ruling(work.strangers)
        return ruling.admits or (work.approved and not ruling.refuses)

    async def change_inbound(self, change: InboundChange) -> Inbound:
        inbound = change.applied_to(self.inbound())
        if change != InboundChange():
            write_model(self._folder.path / "inbound.json", inbound)
        if change.policy or change.peers:
            await self._notary.note("policy.changed", **change.model_dump(exclude_defaults=True))
        await self.publish_soon()
        return inbound

    async def change_listing(self, listing: Listing) -> None:
        write_model(self._folder.path / "card.json", listing)
        await self._notary.note("policy.changed", published=listing.published)
        await self.publish()

    async def change_skill(self, name: str, skill: Skill | None) -> None:
        """Add or replace a skill, or remove it if `skill` is None."""
        skills = self.skills()
        if name == CHAT_SKILL:
            raise AnetError(
                Reason.INVALID_INPUT, f"{name!r} stands for text tasks; choose another id."
            )
        if skill is None and name not in skills:
            raise AnetError(Reason.NOT_FOUND, f"There is no skill {name!r}; see `anet skill ls`.")
        changed = build(Skills, skills={n: s for n, s in (skills | {name: skill}).items() if s})
        if len(json.dumps(self._card(self.listing(), changed.skills))) > CARD_BYTES:
            raise AnetError(Reason.TOO_LARGE, "The card would pass 64 KiB; shorten what it says.")
        write_model(self._folder.path / "skills.json", changed)
        await self._notary.note("policy.changed", skill=name, offered=skill is not None)
        await self.publish_soon()

    async def publish(self) -> None:
        async with self._publishing:  # An older profile must not land after a newer one.
            listing = Listing()
            with ignoring(Reason.BAD_CONFIG):
                listing = self.listing()
            await self._link.publish(
                NodeProfile(
                    key_log=self._notary.identity.key_log,
                    card=self._card(listing, self._usable_skills()),
                    published=listing.published,
                    gatekeeping=self._inbound_policy(),
                )
            )

    async def publish_soon(self) -> None:
        """Try to publish now. If that fails, the next connect publishes."""
        with contextlib.suppress(AnetError, TimeoutError):
            await asyncio.wait_for(self.publish(), _PUBLISH_SECONDS)

    def _inbound_policy(self) -> InboundPolicy:
        runtime = self.runtime
        inbound = Inbound(policy="closed")
        # The node shows a broken file's error. Until it is mended, nobody else gets in.
        with ignoring(Reason.BAD_CONFIG):
            inbound = self.inbound()
        terms = {
            name: Terms.model_validate(dict(skill)) for name, skill in self._usable_skills().items()
        }
        acts, by_hand = not (runtime and runtime.only_answers), bool(runtime and runtime.by_hand)
        return InboundPolicy(inbound=inbound, acts=acts, by_hand=by_hand, skills=terms)

    def _usable_skills(self) -> dict[str, Skill]:
        # A passing fault, such as a lack of open files, must not withdraw the skills.
        with ignoring(Reason.BAD_CONFIG):
            return self.skills()
        return {}

    def _card(self, listing: Listing, skills: dict[str, Skill]) -> Card:
        signer = self._notary.signer
        url = f"{self._hub_url}/a2a/{signer.aid}"
        alias, home = self._folder.alias, Home(self._folder.path.parent.parent)
        address = node_address(home, alias) if listing.published else None
        return make_card(signer, alias, listing, url, _VERSION, skills, address)
