"""Runs its share of the errands: `sender FOLDER INDEX`. After a kill it repeats the open ones."""

import contextlib
import signal
import sys
import threading
import time
from pathlib import Path

from tests.torture import plan
from tests.torture.folder import Folder
from tests.torture.wire import ENDED, Refused, Server, Witness, needs_the_operator, new_task


class Sender:
    def __init__(self, folder):
        self._folder = folder
        doors = folder.load("doors")
        self._hub = Server(doors["port"], doors["token"])
        self._daemons = {
            name: Server(path, doors["token"]) for name, path in doors["sockets"].items()
        }

    def run(self, errand):
        witness = Witness(self._hub, self._folder / "told", errand.label)
        if errand.grant:
            grant = {"node": f"boss-{errand.buyer}", "amount": errand.grant}
            witness.insist("POST", "/v1/ledger/grants", grant | {"reference": errand.label})
            witness.note("granted", **grant)
        task = self._send(witness, errand)
        if errand.meddle and task["attempt"] == 1:
            time.sleep(errand.number % 20 / 100)
            elsewhere = {"to": "worker-b" if errand.to == "worker-a" else "worker-a"}
            witness.steer(task, errand.meddle, elsewhere if errand.meddle == "reassign" else None)
        with contextlib.suppress(Refused):  # It is written down, and the checker will judge it.
            task = self._await_end(witness, errand, task)
            if errand.retry and task["state"] != "completed" and task["attempt"] == 1:
                self._await_end(witness, errand, witness.steer(task, "retry"))
        self._folder.mark_done(errand.number)

    def _send(self, witness, errand):
        task = new_task(errand.to, errand.label, errand.act, bool(errand.buyer), ttl=errand.ttl)
        if not errand.buyer:
            return witness.send(task)
        while True:
            with contextlib.suppress(Refused):  # A signature, while the clocks are hours apart.
                return witness.send(task, *self._as_buyer(errand, "send"))
            time.sleep(0.25)

    def _await_end(self, witness, errand, task):
        while (task := witness.wait(task))["state"] not in ENDED:
            if needs_the_operator(task):
                path, daemon = self._as_buyer(errand, "pay")
                try:
                    witness.insist("POST", path, task, daemon)
                except Refused:
                    time.sleep(0.25)
        return task

    def _as_buyer(self, errand, verb):
        return f"/nodes/{verb}?node=boss-{errand.buyer}", self._daemons[errand.buyer]


def main(path, index):
    folder = Folder(Path(path))
    sender, done, options = Sender(folder), folder.done(), folder.load("options")
    for errand in plan.errands(options["seed"], options["tasks"])[int(index) :: len(plan.SENDERS)]:
        if errand.number not in done:
            while errand.number >= folder.load("allowed"):
                time.sleep(0.05)
            threading.Thread(target=sender.run, args=[errand]).start()
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
