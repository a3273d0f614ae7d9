"""The detached daemon. It reads its options on stdin and reports on stdout whether it started."""

import contextlib
import json
import os
import sys

from hub.protocol.errors import AnetError
from node.home import Home


def _report(body: dict[str, object]) -> None:
    with contextlib.suppress(BrokenPipeError):  # The launcher's terminal may be gone already.
        os.write(sys.stdout.fileno(), json.dumps(body).encode())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The launcher reads until this closes.


def main() -> None:
    if os.fork():
        os._exit(0)
    from anet_tui.daemon.process import run_daemon

    options = json.load(sys.stdin)
    try:
        run_daemon(Home.from_environment(), **options, on_ready=lambda url: _report({"ok": True}))
    except AnetError as error:
        _report(error.to_json())


if __name__ == "__main__":
    main()
