"""Make a node's journal and keys safe to use after they are restored from a backup."""

import contextlib
from datetime import datetime

from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import SUSPENDING
from hub.sqlite.salvage import Salvage
from node.config.folder import NodeFolder
from node.home_files import write_model
from node.identity.notary import Notary
from node.worker.journal import Journal

_DETAIL = (
    "It was about to return to the queue when the backup was made, and may have run since; "
    "check before you go on with it."
)


def keep_later_key(folder: NodeFolder, replaced: NodeFolder) -> bool:
    """Keep a rotation or passphrase newer than the backup. Return True for a rotation."""
    with contextlib.suppress(AnetError):
        ours, theirs = folder.identity(), replaced.identity()
        rotated = theirs.key_log != ours.key_log
        if theirs.key_log.extends(ours.key_log) and (
            rotated or (theirs.sealed and not ours.sealed)
        ):
            write_model(folder.identity_file, theirs)
            folder.settle_recovery()
            return rotated
    return False


async def keep_later_spending(journal: Journal, replaced: NodeFolder) -> bool:
    """Count what was signed after the backup towards the daily limits. False if that is unknown."""
    with Salvage.open(replaced.journal_file, "authorizations") as old:
        if old is None:
            return False
        async with journal.transaction() as tx:
            for row in old.rows("SELECT * FROM authorizations"):
                await tx.execute(
                    """INSERT INTO authorizations (task_id, attempt, tier, day, amount, taken, jws)
                       VALUES (:task_id, :attempt, :tier, :day, :amount, :taken, :jws)
                       ON CONFLICT DO UPDATE SET taken = taken OR :taken""",
                    **row,
                )
    return True


async def hold_back(journal: Journal, folder: NodeFolder, made_at: datetime) -> None:
    """Mark suspended runs as interrupted, so none is requeued, and record the restore."""
    for outcome in (await journal.unsettled()).values():
        if outcome and outcome.reason in SUSPENDING:
            ended = outcome.model_copy(update={"reason": Reason.INTERRUPTED, "detail": _DETAIL})
            async with journal.transaction() as tx:
                await journal.record(tx, ended)
    if folder.aid_if_readable():  # The original chain may have gone on, under the same numbers.
        notary = Notary(folder.identity(), journal)
        await notary.note("evidence.restored", backup_made_at=made_at.isoformat())
