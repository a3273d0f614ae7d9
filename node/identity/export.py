"""The export format of an audit chain (three files), and its offline verification."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hub.protocol import limits
from hub.protocol.base import M
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import KeyLog
from hub.protocol.identity.signing import Keys, canonical, content_id, unverified, verifies
from node.home_files import read_model
from node.identity.chain import ChainEntry, Head

KEY_LOG, HEAD, ENTRIES = "kel.json", "head.json", "chain.jsonl"

_LONGEST_LINE = limits.MIB


class WholeChain(NamedTuple):
    aid: str
    length: int
    head_id: str | None
    restarted: bool
    """Whether it says that an earlier chain was lost."""


def line_of(entry: ChainEntry) -> bytes:
    return canonical(entry.model_dump()) + b"\n"


def verify_chain(folder: Path, known_head: str | None = None) -> WholeChain:
    """Verify an exported chain. If given, the entry with id `known_head` must be in it."""
    for name in (KEY_LOG, HEAD, ENTRIES):
        if not (folder / name).is_file():
            raise AnetError(
                Reason.NOT_FOUND,
                f"{folder} has no {name}; name a folder that `anet audit --export` wrote.",
            )
    keys = Keys(read_proof(folder / KEY_LOG, KeyLog, "key log"))
    head = read_proof(folder / HEAD, Head, "head")
    last, seen, restarted = None, known_head is None, False
    with (folder / ENTRIES).open("rb") as file:
        entries = _entries(file, keys)
        for entry in entries:
            _check_place(entry, last, entries)
            restarted = restarted or entry.event_type == "anet.evidence.gap"
            last, seen = entry, seen or entry.id == known_head
    length, head_id = (last.seq + 1, last.id) if last else (0, None)
    if not seen:
        raise unverified(
            f"None of its {length:,} entries is the given head: its tail is cut off, or it forked"
        )
    unsigned = head.model_dump(exclude={"sig"})
    if not verifies(keys.public_key(keys.current), unsigned, head.sig):
        raise unverified("The head has been changed, or was not signed with the current key")
    if length < head.length:
        raise unverified(f"The tail is cut off: {length:,} of {head.length:,} entries are there")
    if (head.aid, head.length, head.head_id) != (keys.aid, length, head_id):
        raise unverified("The chain does not end where its head says: it forked, or was added to")
    return WholeChain(keys.aid, length, head_id, restarted)


def read_proof(path: Path, model: type[M], what: str) -> M:
    try:
        return read_model(path, model)
    except AnetError as error:
        problem = error.message.rpartition(";")[0]
        raise unverified(f"The {what} {problem}") from None


def _entries(file: BinaryIO, keys: Keys) -> Iterator[ChainEntry]:
    """Yield each entry after verifying its hash and signature, but not its order."""
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), b""), 1):
        if len(line) > _LONGEST_LINE:
            raise unverified(f"Line {number} is over 1 MiB long, which no entry is")
        try:
            entry = ChainEntry.model_validate_json(line)
            covered, exact = canonical(entry.statement), line_of(entry)
        except ValueError:
            raise unverified(f"Line {number} is no chain entry") from None
        which = f"Entry {entry.seq} (line {number})"
        if line != exact or entry.id != content_id(covered):
            raise unverified(f"{which} has been changed")
        if entry.signer_aid != keys.aid or not 0 <= entry.key <= keys.current:
            raise unverified(f"{which} names a signer that is not in the key log")
        if not verifies(keys.public_key(entry.key), covered, entry.sig):
            raise unverified(f"{which} has been changed: its signature is wrong")
        if not keys.valid_at(entry.key, entry.timestamp // 1000):
            raise _by_replaced_key(entry)
        yield entry


def _check_place(entry: ChainEntry, last: ChainEntry | None, rest: Iterator[ChainEntry]) -> None:
    expected = last.seq + 1 if last else 0
    if entry.seq > expected:
        if any(later.seq == expected for later in rest):
            raise unverified(f"The entries are reordered: {entry.seq} comes before {expected}")
        raise unverified(f"Entry {expected} has been removed")
    if entry.seq < expected:
        if last and entry.id == last.id:
            raise unverified(f"Entry {entry.seq} is repeated")
        raise unverified(f"The chain is forked: it has a second entry {entry.seq}")
    if entry.prev_id != (last.id if last else None):
        raise unverified(f"The chain is forked: entry {entry.seq} does not follow the one before")
    if last and entry.key < last.key:
        raise _by_replaced_key(entry)


def _by_replaced_key(entry: ChainEntry) -> AnetError:
    return unverified(f"Entry {entry.seq} was signed with a key that had been replaced")
