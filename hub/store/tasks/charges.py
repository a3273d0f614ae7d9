"""Which account is charged for each thing that is stored with a task."""

from collections.abc import Sequence

from hub.protocol.tasks.files import FileRef
from hub.store.accounts.quotas import allowance_of, charge, payer_of
from hub.store.engines.base import Transaction
from hub.store.records import TaskRecord
from hub.store.tasks.files import take_files


async def charge_request(
    tx: Transaction, task_seq: int, user_id: str, size: int, files: Sequence[FileRef] = ()
) -> None:
    """For new work, which must fit in the quota. `size` includes the files."""
    allowance = await allowance_of(tx, user_id)
    uploaded = await take_files(tx, files)
    allowance.require_room(size - uploaded[user_id])
    await charge(tx, task_seq, user_id, size)


async def charge_answer(
    tx: Transaction, task: TaskRecord, size: int, files: Sequence[FileRef] = ()
) -> None:
    """To the account that asked for it, or to the node's owner once that one is overdrawn."""
    payer = await payer_of(tx, task.id)
    if not payer or payer.overdrawn():
        return await charge_node(tx, task, size, files)
    await take_files(tx, files)
    return await charge(tx, task.seq, payer.user_id, size)


async def charge_node(
    tx: Transaction, task: TaskRecord, size: int, files: Sequence[FileRef] = ()
) -> None:
    """To the node's owner, for what a node can add any number of times without being asked."""
    owner = await allowance_of(tx, task.node_owner_id)
    uploaded = await take_files(tx, files)
    owner.require_overdraft(apart_from=uploaded[owner.user_id])
    await charge(tx, task.seq, owner.user_id, size)
