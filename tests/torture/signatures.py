"""Chains and receipts, verified from the formats in docs/identity.md, without anet's code."""

import base64
import hashlib
import json

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def cid(data):
    digest = b"\x01\x55\x12\x20" + hashlib.sha256(data).digest()
    return "b" + base64.b32encode(digest).decode().rstrip("=").lower()


def chain_fault(chain, aid):
    """No key is rotated in a run, so the first must have signed everything."""
    inception, head, previous = chain["keys"]["inception"], chain["head"], None
    if cid(rfc8785.dumps(inception)) != aid:
        return "its key log is another's"
    for number, entry in enumerate(chain["entries"]):
        covered = _without(entry, "id", "sig")
        if (entry["seq"], entry["prev_id"]) != (number, previous):
            return f"entry {number} does not follow the one before"
        if entry["id"] != cid(covered) or not _signed(inception["key"], covered, entry["sig"]):
            return f"entry {number} is not what was signed"
        previous = entry["id"]
    if (head["length"], head["head_id"]) != (len(chain["entries"]), previous):
        return "it does not end at its head"
    if not _signed(inception["key"], _without(head, "sig"), head["sig"]):
        return "its head is not what was signed"
    return None


def receipt_holds(task, chain):
    covered, _, signature = (task["receipt"] or "").rpartition(".")
    if not _signed(chain["keys"]["inception"]["key"], covered.encode(), signature):
        return False
    receipt = json.loads(_decode(covered.partition(".")[2]))
    said = receipt["task_id"], receipt["requests"][0]["text_cid"], receipt["result"]["text_cid"]
    return said == (task["id"], cid(task["text"].encode()), cid(task["result"].encode()))


def _without(statement, *names):
    return rfc8785.dumps({name: value for name, value in statement.items() if name not in names})


def _signed(key, data, signature):
    try:
        Ed25519PublicKey.from_public_bytes(_decode(key)).verify(_decode(signature), data)
    except InvalidSignature:
        return False
    return True


def _decode(text):
    return base64.urlsafe_b64decode(text + "==")
