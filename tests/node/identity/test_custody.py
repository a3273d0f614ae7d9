"""Protecting, rotating and recovering, on real daemons."""

import uuid
from dataclasses import replace

import pytest

from anet_tui.settings import HomeConfig
from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError
from hub.protocol.identity.cards import verify_card
from hub.protocol.identity.receipts import verify_result
from hub.protocol.identity.signing import Keys
from hub.protocol.tasks.models import NewTask, TaskFilter, Words
from node.config.folder import NodeFolder
from node.home import Home
from node.home_files import read_model, write_model
from node.identity.chain import ChainQuery
from node.identity.key import rotated
from node.identity.recovery import Protect, Recover, RecoveryFile, Rotate, unseal
from node.mcp.token import stored_token
from tests.support.machines import Machine, second_home
from tests.support.waiting import eventually

PASSPHRASE = "seven lamps at noon"


@pytest.fixture
async def machines():
    started = []

    async def start(home, **listening):
        started.append(Machine(home, **listening))
        return await started[-1].start()

    yield start
    for machine in reversed(started):
        await machine.stop()


@pytest.fixture
async def here(home, machines):
    return await machines(home, port=0)


async def protected(machine, runtime="echo", **settings):
    await machine.client.create_node(alias="w", runtime=runtime, **settings)
    await machine.client.daemon.protect("w", Protect(passphrase=PASSPHRASE))
    return NodeFolder(machine.home.nodes / "w")


def recovery_of(folder):
    return Recover(file=read_model(folder.recovery_file, RecoveryFile), passphrase=PASSPHRASE)


async def answered(client):
    sent = await client.hub.send(NewTask(to="w", text="hello", message_id=str(uuid.uuid4())))
    await client.hub.wait(sent.id, 30)
    return await client.hub.task(sent.id)


async def events(client):
    entries = await client.daemon.chain_entries("w", ChainQuery())
    return [entry.event_type.removeprefix("anet.") for entry in entries]


async def reason_of(call):
    with pytest.raises(AnetError) as refusal:
        await call
    return refusal.value.reason


def with_token(client, token):
    return HubClient(replace(client.hub.connection, token=token)).tasks(TaskFilter())


async def test_rotation_needs_the_passphrase_and_keeps_aid_and_receipts(here):
    client = here.client
    aid = (await client.create_node(alias="w", runtime="echo")).aid
    folder, before = NodeFolder(here.home.nodes / "w"), await answered(client)
    rotate, secret = Rotate(passphrase=PASSPHRASE), folder.clear_recovery().secret
    assert await reason_of(client.daemon.rotate("w", rotate)) == "wrong_state"
    await client.daemon.protect("w", Protect(passphrase=PASSPHRASE))
    assert not any(secret.encode() in f.read_bytes() for f in folder.path.iterdir() if f.is_file())
    assert await reason_of(client.daemon.rotate("w", Rotate(passphrase="guess"))) == "bad_login"

    await client.daemon.rotate("w", rotate)
    entry = await client.hub.entry("w")
    verify_card(entry.card, keys := Keys(entry.key_log, aid))
    assert keys.current == 1 and (await events(client))[-1] == "identity.rotated"
    after = await answered(client)
    assert keys.open(after.receipt, "receipt")[0] == 1
    for task in (await client.hub.task(before.id), after):
        assert verify_result(task).status == "verified"
    assert verify_result(after, Words(text="what was really sent")).status == "mismatch"


async def test_an_emergency_ends_open_tasks_and_replaces_the_token(here):
    client, folder = here.client, await protected(here, "command", command=["sleep", "60"])
    stolen, for_mcp = folder.credentials().token, stored_token(folder.path)
    tasks = [await client.hub.send(NewTask(to="w", text=text)) for text in ("runs", "waits")]
    await eventually(lambda: here.daemon.fleet.running("w").worker.running)
    await client.daemon.rotate("w", Rotate(passphrase=PASSPHRASE, emergency=True))
    assert [(await client.hub.task(task.id)).reason for task in tasks] == ["key_compromise"] * 2
    assert await reason_of(with_token(client, stolen)) == "unauthorized"
    assert stored_token(folder.path) not in ("", for_mcp)
    assert (await client.hub.node("w")).status == "idle"


async def test_a_crash_after_the_one_write_is_made_good_at_the_next_start(here):
    folder = await protected(here)
    old, stolen = folder.identity(), folder.credentials().token
    await here.stop()
    recovery = unseal(old.sealed, PASSPHRASE, old.aid)
    new = rotated(old.key_log, recovery, emergency=True).model_copy(update={"sealed": old.sealed})
    write_model(folder.identity_file, new)
    write_model(folder.clear_recovery_file, recovery)  # As a crash in `protect` leaves it.
    client = (await here.start()).client
    assert await client.hub.key_log(old.aid) == new.key_log == recovery_of(folder).file.key_log
    assert await reason_of(with_token(client, stolen)) == "unauthorized"
    assert await events(client) == ["identity.protected", "identity.rotated"]
    assert not folder.clear_recovery_file.exists()


async def test_another_home_takes_the_identity_from_the_one_that_has_its_key(here, machines):
    folder = await protected(here)
    copy, before = recovery_of(folder), await answered(here.client)
    await here.client.daemon.rotate("w", Rotate(passphrase=PASSPHRASE))  # The copy is behind now.
    far = await machines(second_home(here.home))
    await far.client.daemon.recover(copy)
    (node,) = await far.client.hub.nodes()
    assert (node.aid, node.runtime, node.status) == (before.node_aid, "manual", "idle")
    assert len((await far.client.hub.key_log(node.aid)).rotations) == 2
    assert await events(far.client) == ["evidence.gap", "identity.rotated"]
    assert verify_result(await far.client.hub.task(before.id)).status == "verified"

    loser = here.client.daemon
    assert await reason_of(loser.reissue_token("w")) == "key_replaced"
    assert await reason_of(loser.rotate("w", Rotate(passphrase=PASSPHRASE))) == "key_replaced"
    await loser.recover(copy)
    assert verify_result(await answered(here.client)).status == "verified"


async def test_a_new_recovery_secret_voids_the_old_file(here):
    folder, daemon = await protected(here), here.client.daemon
    old, words = recovery_of(folder), "a different set of words"
    await daemon.rotate("w", Rotate(passphrase=PASSPHRASE, new_passphrase=words))
    assert await reason_of(daemon.recover(old)) == "key_replaced"
    assert await reason_of(daemon.recover(recovery_of(folder))) == "bad_login"
    await daemon.recover(Recover(file=recovery_of(folder).file, passphrase=words))
    assert folder.identity().signer().key_number == 2


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("{")])
async def test_a_folder_that_lost_only_its_key_keeps_its_runtime_and_chain(here, harm):
    folder = await protected(here)
    await here.stop()
    harm(folder.identity_file)
    client = (await here.start()).client
    await client.daemon.recover(recovery_of(folder))
    assert await events(client) == ["identity.protected", "identity.rotated"]
    assert verify_result(await answered(client)).status == "verified"


async def test_an_identity_outlives_its_hub_and_its_name(here, machines):
    folder = await protected(here)
    copy, aid = recovery_of(folder), folder.identity().aid
    client = (await machines(Home(here.home.path.with_name("new")), port=0)).client
    assert HomeConfig.read(client.home).network_id != copy.file.network_id
    await client.create_node(alias="w", runtime="echo")
    assert await reason_of(client.daemon.recover(copy)) == "alias_taken"
    await client.daemon.recover(copy.model_copy(update={"alias": "w2"}))
    assert (await client.hub.node("w2")).aid == aid
