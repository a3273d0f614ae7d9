"""The daemon's entry point as a service. The service manager restarts it only after a failure."""

import json
import logging
import os
import sys
from collections.abc import Mapping

from anet_tui.service.start import options_file, report_file
from hub.protocol.errors import AnetError, Reason
from node.home import Home
from node.home_files import write_private


def main() -> None:
    home = Home.from_environment()
    home.create()
    log = os.open(home.log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.dup2(log, sys.stderr.fileno())
    os.close(log)
    from anet_tui.daemon.process import run_daemon  # Now that a failure to load is logged.

    def report(body: Mapping[str, object]) -> None:
        write_private(report_file(home), json.dumps(body).encode())

    options = options_file(home)
    listening = json.loads(options.read_text()) if options.exists() else {}
    options.unlink(missing_ok=True)
    try:
        run_daemon(home, True, listening, lambda url: report({"ok": True}))
    except AnetError as error:
        logging.getLogger("anet_tui").error("%s", error)
        report(error.to_json())
        sys.exit(0 if error.reason is Reason.DAEMON_RUNNING else 1)


if __name__ == "__main__":
    main()
