"""A real hub on a real port, with nodes that the test itself plays."""

import contextlib
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from argon2 import PasswordHasher

from anet_tui.daemon.sockets import hub_socket, serving
from anet_tui.formatting.advice import with_advice
from hub.api.allowed_hosts import KnownHosts
from hub.api.app import open_app
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.protocol.accounts.models import NewInvite, NewUser
from hub.protocol.errors import AnetError
from hub.protocol.identity.cards import make_card
from hub.protocol.identity.receipts import Digest, new_receipt
from hub.protocol.nodes.directory import Listing, NodeProfile
from hub.protocol.nodes.inbound import Inbound, InboundPolicy
from hub.protocol.tasks.models import NewTask
from hub.protocol.tasks.work import Claim, Outcome
from hub.services.hub import Hub, HubOptions
from node.identity.key import Identity

PASSWORD = "violet tractor umbrella"
CHEAP_HASHER = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)


class ManualClock:
    def __init__(self):
        self.seconds = 0.0

    def now(self):
        return self.seconds


@dataclass
class TestHub:
    __test__ = False

    services: Hub
    clock: ManualClock
    url: str
    admin: HubClient

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, place, invite_only=False):
        """`place` is a folder, or a `DatabaseUrl`."""
        database = place / "hub.db" if isinstance(place, Path) else place
        clock, listener = ManualClock(), hub_socket("127.0.0.1", 0)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with (
            Hub.open(database, HubOptions(invite_only, clock, CHEAP_HASHER)) as services,
            open_app(services, KnownHosts(["hub.example"])) as app,
            serving(app, listener),
            connection_pool(url) as pool,
        ):
            token = (await services.accounts.sign_in_admin()).token
            yield cls(services, clock, url, HubClient(Connection(pool, token)))
            services.bus.close()

    @property
    def http(self):
        return self.admin.connection.pool

    def client(self, token, network_id=None):
        return HubClient(Connection(self.http, token, network_id))

    async def user(self, name, role=None):
        """A new account. With a role it is in the admin's network, and otherwise only its own."""
        self.clock.seconds += 3  # Stays under the rate limit, however many a test makes.
        code = None
        if role:
            network_id = (await self.admin.whoami()).network_id
            code = await self.admin.accounts.create_invite(network_id, NewInvite(role=role))
        new = NewUser(username=name, password=PASSWORD, invite_code=code)
        signed_in = await self.client("").accounts.register(new)
        return self.client(signed_in.token, signed_in.network_id)

    async def node(self, alias, owner=None):
        owner = owner or self.admin
        identity, recovery = Identity.generate()
        network_id = (await owner.whoami()).network_id
        credentials = await owner.register_node(identity.registration(alias, network_id))
        return PlayedNode(credentials.token, owner.node_link(credentials.token), identity, recovery)


@dataclass
class PlayedNode:
    token: str
    link: object
    identity: Identity
    recovery: object = None

    @property
    def aid(self):
        return self.identity.aid

    async def publish(self, published=True, acts=False, by_hand=False, skills=None, **inbound):
        card = make_card(self.identity.signer(), "node", Listing(), "http://hub.example/a2a/x", "1")
        gatekeeping = InboundPolicy(
            inbound=Inbound(**inbound), acts=acts, by_hand=by_hand, skills=skills or {}
        )
        await self.link.publish(
            NodeProfile(
                key_log=self.identity.key_log,
                card=card,
                published=published,
                gatekeeping=gatekeeping,
            )
        )

    async def take(self):
        (assignment,) = (await self.link.inbox(1)).assignments
        await self.link.start(Claim(attempt=assignment.attempt, key="key"))
        return assignment

    async def complete(self, result="done"):
        assignment = await self.take()
        await self.link.finish(self.signed(assignment, result))
        return assignment

    def signed(self, assignment, result, /, **changes):
        """An outcome that has a receipt if it is paid for. `changes` make that a wrong one."""
        task_id, digest = assignment.attempt.task_id, Digest.of(result)
        receipt = new_receipt(self.aid, assignment.sender_id, task_id, assignment.asked, digest)
        jws = self.identity.signer().jws(receipt.model_copy(update=changes).model_dump(mode="json"))
        return Outcome(
            attempt=assignment.attempt, result=result, receipt=jws if assignment.paid else None
        )

    async def fail(self):
        attempt = (await self.take()).attempt
        await self.link.finish(
            Outcome(attempt=attempt, reason="backend_failed", detail="It broke.")
        )
        return attempt


async def send(client, to, text="work", **options):
    options = {"message_id": str(uuid.uuid4())} | options
    return await client.send(NewTask(to=to, text=text, **options))


@contextlib.contextmanager
def refused(reason, saying=""):
    with pytest.raises(AnetError) as caught:
        yield caught
    assert caught.value.reason == reason, caught.value.message
    assert saying in with_advice(caught.value)
