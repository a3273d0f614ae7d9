"""The files in which senders and agents write down what happened to them."""

import json


def write(file, **record):
    """One `write` call, so that a killed writer leaves whole lines and writers do not mix."""
    with open(file, "ab", buffering=0) as stream:  # noqa: PTH123, pathlib would slow every agent.
        stream.write(json.dumps(record).encode() + b"\n")


def read(file):
    # The kernel may cut a killed process's write at the edge of a page.
    lines = file.read_bytes().splitlines() if file.exists() else []
    return [record for line in lines if (record := _whole(line))]


def _whole(line):
    """The record at the end of the line, which may begin with a piece of another."""
    start = 0
    while start >= 0:
        try:
            return json.loads(line[start:])
        except ValueError:
            start = line.find(b'{"', start + 1)
    return None
