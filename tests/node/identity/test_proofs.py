"""Key logs, receipts and exported chains, with no daemon."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.protocol.errors import AnetError
from hub.protocol.identity import signing
from hub.protocol.identity.keys import KeyLog, Rotation
from hub.protocol.identity.receipts import Digest, new_receipt, open_receipt
from hub.protocol.identity.signing import Keys
from hub.protocol.tasks.models import Words
from node.identity.chain import next_entry
from node.identity.export import ENTRIES, HEAD, KEY_LOG, line_of, verify_chain
from node.identity.key import Identity, Recovery, rotated
from node.identity.recovery import seal, unseal
from tests.support.chains import entries_by, tip_of, write_export

FIRST, RECOVERY = Identity.generate()
CHAIN = list(entries_by(FIRST, 5))


def receipt_by(identity, **changes):
    receipt = new_receipt(identity.aid, "u_1", "t1", [Words(text="问")], Digest.of("réponse"))
    return identity.signer().jws(receipt.model_dump(mode="json") | changes)


def fails(saying):
    return pytest.raises(AnetError, match=saying)


@st.composite
def changed(draw, data):
    """One byte replaced, added or taken out."""
    at, byte = draw(st.integers(0, len(data) - 1)), bytes([draw(st.integers(0, 255))])
    edits = [data[:at] + byte + data[at + 1 :], data[:at] + byte + data[at:]]
    return draw(st.sampled_from([*(e for e in edits if e != data), data[:at] + data[at + 1 :]]))


@given(st.data())
def test_any_single_change_to_a_receipt_fails(data):
    jws = receipt_by(FIRST, at=0)
    assert open_receipt(jws, FIRST.key_log).task_id == "t1"
    with fails("receipt"):
        open_receipt(data.draw(changed(jws.encode())).decode("latin-1"), FIRST.key_log)


@given(st.data())
def test_any_single_change_to_a_chain_fails(tmp_path_factory, data):
    folder = write_export(tmp_path_factory.mktemp("chain"), FIRST, CHAIN)
    lines = list(map(line_of, CHAIN))
    at = data.draw(st.integers(0, len(lines) - 1))
    lines[at] = data.draw(changed(lines[at]))
    (folder / ENTRIES).write_bytes(b"".join(lines))
    with fails(f"[Ll]ine {at + 1}"):
        verify_chain(folder)


def test_no_working_key_can_write_an_event_of_the_log():
    second = rotated(FIRST.key_log, RECOVERY)
    third = rotated(second.key_log, RECOVERY)
    assert Keys(third.key_log, FIRST.aid).current == 2
    thief = second.signer().key
    for number in (1, 2):  # Neither the event that brought its key in, nor the next.
        event = third.key_log.events[number]
        for named in (event.rotation_key, second.key_log.events[1].key):
            forged = event.model_dump(exclude={"signature"}) | {"rotation_key": named, "at": 1}
            rotation = Rotation(**forged, signature=signing.sign(thief, forged))
            rotations = [*third.key_log.rotations[: number - 1], rotation]
            with fails(f"Event {number} of the key log"):
                Keys(KeyLog(inception=FIRST.key_log.inception, rotations=rotations))


def test_a_replaced_recovery_secret_rotates_no_more():
    successor = Recovery.generate()
    log = rotated(FIRST.key_log, RECOVERY, successor=successor).key_log
    assert Keys(rotated(log, successor).key_log).current == 2
    with fails("has been replaced"):
        rotated(log, RECOVERY)


@pytest.mark.parametrize(("emergency", "grace"), [(False, 3600), (True, 0)])
def test_an_old_key_counts_until_its_grace_is_over(emergency, grace):
    log = rotated(FIRST.key_log, RECOVERY, emergency=emergency).key_log
    last_moment = log.rotations[0].at + grace
    assert open_receipt(receipt_by(FIRST, at=last_moment), log).provider == FIRST.aid
    with fails("had been replaced"):
        open_receipt(receipt_by(FIRST, at=last_moment + 1), log)


def test_a_receipt_is_its_signers_alone():
    other, _ = Identity.generate()
    with fails("by no key in the key log"):
        open_receipt(receipt_by(other), FIRST.key_log)
    with fails("another provider"):
        open_receipt(receipt_by(other, provider=FIRST.aid), other.key_log)
    with fails("is no receipt"):
        open_receipt(receipt_by(FIRST, at=10**15), FIRST.key_log)


def test_a_sealed_secret_needs_its_passphrase_and_its_aid():
    sealed = seal(RECOVERY, "un caf\u00e9 tr\u00e8s fort", FIRST.aid)
    assert unseal(sealed, "un cafe\u0301 tre\u0300s fort", FIRST.aid) == RECOVERY
    for passphrase, aid in (("another one", FIRST.aid), ("un caf\u00e9 tr\u00e8s fort", "other")):
        with fails("passphrase is wrong"):
            unseal(sealed, passphrase, aid)


FORK = next_entry(FIRST.signer(), tip_of(CHAIN[1]), "other", {})
STRANGERS = next_entry(Identity.generate()[0].signer(), tip_of(CHAIN[1]), "other", {})


@pytest.mark.parametrize(
    ("lines", "saying"),
    [
        ([0, 1, 3, 4], "Entry 2 has been removed"),
        ([1, 2, 3, 4], "Entry 0 has been removed"),
        ([0, 3, 2, 1, 4], "reordered: 3 comes before 1"),
        ([0, 1, 1, 2, 3, 4], "Entry 1 is repeated"),
        ([0, 1, 2, line_of(FORK), 3, 4], "forked: it has a second entry 2"),
        ([0, 1, line_of(FORK), 3, 4], "forked: entry 3 does not follow"),
        ([0, 1, line_of(STRANGERS)], "Entry 2 .* not in the key log"),
        ([0, 1, 2], "cut off: 3 of 5"),
        ([], "cut off: 0 of 5"),
        ([0, line_of(CHAIN[1]).replace(b"task-1", b"task-9")], "Entry 1 .* has been changed"),
        ([0, line_of(CHAIN[1]).replace(b"{", b'{"seq":7,', 1)], "Entry 1 .* has been changed"),
        ([0, b"\xff\x00 garbage\n"], "Line 2 is no chain entry"),
        ([0, b"[" * 100_000 + b"\n"], "Line 2 is no chain entry"),
        ([0, b"x" * 2**21], "Line 2 is over 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_chain_says_how(tmp_path, lines, saying):
    assert verify_chain(write_export(tmp_path, FIRST, CHAIN)).length == 5
    written = (line_of(CHAIN[line]) if isinstance(line, int) else line for line in lines)
    (tmp_path / ENTRIES).write_bytes(b"".join(written))
    with fails(saying):
        verify_chain(tmp_path)


def test_only_a_known_head_exposes_a_tail_that_the_signer_cut(tmp_path):
    write_export(tmp_path, FIRST, CHAIN[:3])
    assert verify_chain(tmp_path, CHAIN[1].id).head_id == CHAIN[2].id
    with fails("tail is cut off"):
        verify_chain(tmp_path, CHAIN[4].id)


def test_a_changed_head_or_key_log_fails(tmp_path):
    head = json.loads((write_export(tmp_path, FIRST, CHAIN) / HEAD).read_text())
    (tmp_path / ENTRIES).write_bytes(b"".join(map(line_of, CHAIN[:4])))
    (tmp_path / HEAD).write_text(json.dumps(head | {"length": 4, "head_id": CHAIN[3].id}))
    with fails("head has been changed"):
        verify_chain(tmp_path)
    (tmp_path / KEY_LOG).write_text("{")
    with fails("The key log .* not valid JSON"):
        verify_chain(tmp_path)


def test_a_replaced_key_adds_nothing_to_a_chain(tmp_path, monkeypatch):
    second = rotated(FIRST.key_log, RECOVERY, emergency=True)
    genuine = [*CHAIN, *entries_by(second, 1, CHAIN[-1])]
    assert verify_chain(write_export(tmp_path, second, genuine)).length == 6
    with monkeypatch.context() as clock:
        clock.setattr(time, "time_ns", lambda: 0)
        backdated = list(entries_by(FIRST, 1, genuine[-1]))
        clock.setattr(time, "time_ns", lambda: (second.key_log.rotations[0].at + 1) * 10**9)
        late = list(entries_by(FIRST, 1, CHAIN[-1]))
    for entries in (genuine + backdated, CHAIN + late):
        with fails(f"Entry {entries[-1].seq} was signed with a key that had been replaced"):
            verify_chain(write_export(tmp_path, second, entries))
