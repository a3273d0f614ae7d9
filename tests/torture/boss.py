"""An agent that hands a part of its task to another machine: `boss NODE TO PORT RUNS TOLD`."""

import json
import os
import sys

from tests.torture import records
from tests.torture.wire import ENDED, Refused, Server, Witness, needs_the_operator, new_task


def main(node, to, port, runs, told):
    job, token = json.loads(sys.stdin.read() or "null"), os.environ["ANET_TOKEN"]
    run = {"node": node, "claim": token[-12:], "pid": os.getpid(), "job": job}
    records.write(runs, **run)
    label = f"{job['label']}/{run['claim']}"
    witness = Witness(Server(int(port), token), told, label)
    part = witness.send(new_task(to, label, "quick", paid=job["act"] == "buy"))
    while part["state"] not in ENDED and not needs_the_operator(part):
        part = witness.wait(part)
    print(json.dumps(run), end="")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Refused as refusal:  # Its token ends with its task, as when that is canceled.
        sys.exit(str(refusal))
