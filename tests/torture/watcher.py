"""Writes down each move on the event stream, which it resumes by id: `watcher FOLDER`."""

import contextlib
import http.client
import json
import sys
import time
from pathlib import Path

from tests.torture import records
from tests.torture.folder import Folder
from tests.torture.wire import Server


def events(hub, after):
    with (
        contextlib.suppress(OSError, http.client.HTTPException),
        hub.open("GET", f"/v1/events?after={after}") as stream,
    ):
        for line in stream:
            if line.startswith(b"data: ") and line.endswith(b"\n"):
                yield json.loads(line[6:])


def main(path):
    folder = Folder(Path(path))
    doors, file = folder.load("doors"), folder / "moves"
    hub = Server(doors["port"], doors["token"])
    after = ([{"event": ""}, *records.read(file)])[-1]["event"]
    while True:
        for event in events(hub, after):
            after = event["id"]
            if event["kind"] == "reset":
                records.write(file, event=after, id=None)
            elif event["transition"]:
                records.write(file, event=after, id=event["task"]["id"], move=event["transition"])
        time.sleep(0.25)


if __name__ == "__main__":
    main(*sys.argv[1:])
