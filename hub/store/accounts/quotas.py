"""Charge accounts for what they store, and enforce their quotas.

Triggers keep each account's total in `users.stored`, so that a check reads one row.
"""

from collections.abc import Iterable

from hub.protocol.accounts.storage import Storage
from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB
from hub.protocol.tasks.files import FileRef
from hub.store.engines.base import Queries, Transaction

ATTEMPT_BYTES = 4096
"""For an attempt's rows, events and index entries, and a short result."""
ROW_BYTES = 512
"""For the rows and events of one later change to a task."""
_LEAST_OVERDRAFT = 64 * MIB

STORAGE = """CASE WHEN u.stored > 0 THEN u.stored ELSE 0 END AS used,
    nullif(coalesce(u.quota, CASE WHEN NOT u.hub_admin THEN (SELECT default_quota FROM hub) END),
           -1) AS quota"""
"""The columns of a `Storage`, of the user `u`."""
_ALLOWANCE = f"u.id AS user_id, u.username, u.disabled_at IS NOT NULL AS disabled, {STORAGE}"


class Allowance(Storage):
    user_id: str
    username: str
    disabled: bool

    def refusal(self, size: int = 0) -> AnetError | None:
        """Return the error that stops the account from adding work of this size, if any."""
        if self.disabled:
            return AnetError(
                Reason.ACCOUNT_DISABLED,
                f"The account {self.username} is disabled; ask the hub's admin to enable it.",
            )
        if self.quota is not None and self.used + max(size, 1) > self.quota:
            return AnetError(
                Reason.QUOTA_EXCEEDED,
                f"The account {self.username} has no room for this on the hub ({self.text} used); "
                "remove unsent uploads, or ask the hub's admin for room.",
            )
        return None

    def require_room(self, size: int = 0) -> None:
        if refusal := self.refusal(size):
            raise refusal

    def overdrawn(self, apart_from: int = 0) -> bool:
        """Return whether the account has also used the extra room for finishing running work."""
        if self.quota is None:
            return False
        return self.used - apart_from >= self.quota + max(self.quota, _LEAST_OVERDRAFT)

    def require_overdraft(self, apart_from: int = 0) -> None:
        """Raise if a node's output exceeds the extra room. The node keeps a refused result."""
        if self.overdrawn(apart_from):
            raise AnetError(
                Reason.QUOTA_EXCEEDED,
                f"The account {self.username} is far past its quota ({self.text} used); ask the "
                "hub's admin for room.",
            )


async def allowance_of(db: Queries, user_id: str) -> Allowance:
    (row,) = await db.all(f"SELECT {_ALLOWANCE} FROM users u WHERE u.id = :id", id=user_id)
    return Allowance.model_validate(row)


async def payer_of(db: Queries, task_id: str) -> Allowance | None:
    """Return the allowance of the account that sent the task, or that retried it last."""
    row = await db.one(
        f"""SELECT {_ALLOWANCE} FROM users u
            WHERE u.id = (SELECT coalesce(charged_to, sender_user_id) FROM tasks WHERE id = :id)""",
        id=task_id,
    )
    return Allowance.model_validate(row) if row else None


def size_of(*texts: str | None, files: Iterable[FileRef] = ()) -> int:
    lengths = (len(t) if t.isascii() else len(t.encode(errors="replace")) for t in texts if t)
    return sum(lengths) + sum(file.size for file in files)


async def charge(tx: Transaction, task_seq: int, user_id: str, size: int) -> None:
    """Charge `size` bytes to the user until the task is removed."""
    await tx.insert("task_charges", {"task_seq": task_seq, "user_id": user_id, "size": size})
