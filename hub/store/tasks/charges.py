"""Charge the data that is stored with a task to the right account's quota."""

from collections.abc import Sequence

from hub.protocol.tasks.files import FileRef
from hub.store.accounts.quotas import allowance_of, charge, payer_of
from hub.store.engines.base import Transaction
from hub.store.records import TaskRecord
from hub.store.tasks.files import take_files


async def charge_request(
    tx: Transaction, task_seq: int, user_id: str, size: int, files: Sequence[FileRef] = ()
) -> None:
    """Charge the user for new work, which must fit in the quota. `size` includes the files."""
    allowance = await allowance_of(tx, user_id)
    uploaded = await take_files(tx, files)
    allowance.require_room(size - uploaded[user_id])
    await charge(tx, task_seq, user_id, size)


async def charge_answer(
    tx: Transaction, task: TaskRecord, size: int, files: Sequence[FileRef] = ()
) -> None:
    """Charge an answer to the requester, or to the node's owner if the requester is overdrawn."""
    payer = await payer_of(tx, task.id)
    if not payer or payer.overdrawn():
        return await charge_node(tx, task, size, files)
    await take_files(tx, files)
    return await charge(tx, task.seq, payer.user_id, size)


async def charge_node(
    tx: Transaction, task: TaskRecord, size: int, files: Sequence[FileRef] = ()
) -> None:
    """Charge the node's owner, for data that a node can add repeatedly without being asked."""
    owner = await allowance_of(tx, task.node_owner_id)
    uploaded = await take_files(tx, files)
    owner.require_overdraft(apart_from=uploaded[owner.user_id])
    await charge(tx, task.seq, owner.user_id, size)
