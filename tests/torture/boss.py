"""An agent that hands a part of its task to another machine: `boss NODE TO PORT RUNS TOLD`."""

import json
import os
import sys
import time
from pathlib import Path

from tests.torture import plan, records
from tests.torture.wire import ENDED, Refused, Server, Witness, needs_the_operator, new_task


def main(node, to, port, runs, told):
    job, token = json.loads(sys.stdin.read() or "null"), os.environ["ANET_TOKEN"]
    run = {"node": node, "claim": token[-12:], "pid": os.getpid(), "job": job}
    records.write(runs, **run)
    if job["act"] == "meet":
        _await_the_others(node, Path(runs))
        return print(json.dumps(run), end="")
    label = f"{job['label']}/{run['claim']}"
    witness = Witness(Server(int(port), token), told, label)
    part = witness.send(new_task(to, label, "quick", paid=job["act"] == "buy"))
    while part["state"] not in ENDED and not needs_the_operator(part):
        part = witness.wait(part)
    return print(json.dumps(run), end="")


def _await_the_others(node, runs):
    for _ in range(600):
        jobs = [run["job"] or {} for run in records.read(runs) if run["node"] == node]
        if sum(job.get("act") == "meet" for job in jobs) >= plan.SLOTS:
            return
        time.sleep(0.1)
    sys.exit("The others never started")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Refused as refusal:  # Its token ends with its task, as when that is canceled.
        sys.exit(str(refusal))
