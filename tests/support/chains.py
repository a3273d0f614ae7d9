"""Exported chains, made without a daemon."""

from hub.protocol.identity.signing import content_id
from node.identity.chain import next_entry, sign_head
from node.identity.export import ENTRIES, HEAD, KEY_LOG, line_of


def tip_of(entry):
    return entry and (entry.seq, entry.id)


def entries_by(identity, count, last=None):
    signer = identity.signer()
    for number in range(count):
        cid = content_id(str(number).encode())
        facts = {"task_id": f"task-{number}", "peer": signer.aid, "result_cid": cid}
        yield (last := next_entry(signer, tip_of(last), "interaction.receipt", facts))


def write_export(folder, identity, entries):
    last = None
    with (folder / ENTRIES).open("wb") as file:
        for last in entries:
            file.write(line_of(last))
    (folder / KEY_LOG).write_text(identity.key_log.model_dump_json())
    (folder / HEAD).write_text(sign_head(identity.signer(), tip_of(last)).model_dump_json())
    return folder
