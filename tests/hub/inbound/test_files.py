from hypothesis import given
from hypothesis import strategies as st

from hub.protocol import limits
from hub.protocol.tasks.files import FileRef, harmless_names
from hub.services.tasks import files
from tests.support.hub import refused, send


async def test_a_file_at_the_limit_travels_and_one_past_it_is_refused(hub, node):
    data = b"[" * limits.FILE_BYTES
    file = await hub.admin.attach("big.bin", data)
    task = await send(hub.admin, "seller", files=[file])
    assert await node.link.download(task.id, file.cid) == data
    with refused("too_large"):
        await hub.admin.connection.upload(data + b"x")


async def test_knowing_a_files_hash_opens_nothing(hub, node, sam):
    secret = await hub.admin.attach("secret.txt", b"secret")
    task, theirs = await send(hub.admin, "seller", files=[secret]), await send(sam, node.aid)
    for call, reason in [
        (send(sam, node.aid, files=[secret]), "not_found"),
        (sam.connection.download(theirs.id, secret.cid), "not_found"),
        (sam.connection.download(task.id, secret.cid), "task_not_found"),
    ]:
        with refused(reason):
            await call


async def test_a_held_tasks_file_is_kept_from_its_node(hub, node, sam):
    file = await sam.attach("a.txt", b"a")
    task = await send(sam, node.aid, files=[file])
    with refused("task_not_found"):
        await node.link.download(task.id, file.cid)
    assert await hub.admin.connection.download(task.id, file.cid) == b"a"


async def test_only_files_that_no_task_carries_are_dropped(hub, node, monkeypatch):
    kept, loose = await hub.admin.attach("a", b"a"), await hub.admin.attach("b", b"b")
    task = await send(hub.admin, "seller", files=[kept])
    monkeypatch.setattr(files, "_UNATTACHED_SECONDS", -1)
    await hub.services.files.drop_unattached()
    assert await node.link.download(task.id, kept.cid) == b"a"
    with refused("not_found", "upload it first"):
        await send(hub.admin, "seller", files=[loose])


@given(st.lists(st.text("./\\aA-\n\0字 ", min_size=1, max_size=99), max_size=20))
def test_no_name_chooses_where_its_file_is_written(names):
    given = [FileRef(name=name, size=0, cid="b" + "a" * 58) for name in names]
    safe = harmless_names(given)
    assert len({name.casefold() for name in safe}) == len(names)
    for name in safe:
        assert name.isprintable() and name[0] not in ".- " and not set(name) & set("/\\")
        assert len(name.encode()) <= 255
