"""`python -m tests.torture --seed 1`. It exits 1, and keeps its folder, if a promise is broken."""

import argparse
import asyncio
import contextlib
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import uvloop

from tests.torture.checker import check
from tests.torture.database import Database
from tests.torture.evidence import Evidence
from tests.torture.folder import Folder
from tests.torture.report import report
from tests.torture.run import Options, Run


def parse():
    parser = argparse.ArgumentParser("python -m tests.torture", description=__doc__)
    option = parser.add_argument
    option("--seed", type=int, required=True, help="decides the errands and the faults")
    option("--tasks", type=int, default=10_000, help="errands; parts and retries come on top")
    option("--kills", type=int, default=200, help="other faults grow with this")
    option("--silence", type=float, default=600, help="seconds of the last half-open connections")
    option("--postgres", action="store_true", help="two hubs on a PostgreSQL of the run's own")
    option("--keep", type=Path, metavar="FOLDER", help="a new folder for the logs and evidence")
    return parser.parse_args()


def show_progress(done, faults):
    if sys.stderr.isatty():
        print(f"{done:,} errands done, {faults} faults", end="\r", file=sys.stderr)


async def play(run):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    return await run.play()


def main():
    given = parse()
    if given.keep:
        given.keep.mkdir(parents=True)
    folder = Folder(Path(given.keep or tempfile.mkdtemp(prefix="torture-")).resolve())
    print(f"Running in {folder.path}", file=sys.stderr)
    options = Options(given.seed, given.tasks, given.kills, given.silence)
    with Database.open() if given.postgres else contextlib.nullcontext() as database:
        happened = uvloop.run(play(Run(folder, options, database, show_progress)))
    evidence = Evidence.read(folder)
    breaches = check(evidence)
    print(report(happened, evidence, breaches))
    if happened.stuck or any(breaches.values()):
        sys.exit(f"The logs and the evidence are in {folder.path}.")
    if not given.keep:
        shutil.rmtree(folder.path)


if __name__ == "__main__":
    main()
