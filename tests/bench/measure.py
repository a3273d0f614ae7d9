"""What the benchmarks share: a throw-away daemon, fair timing, and one way to report."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

from anet_tui.daemon.launcher import stop_daemon
from node.home import Home
from tests.support.command import Anet


@contextlib.contextmanager
def throwaway_anet():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "project").mkdir()
        anet = Anet(Home(folder / "home"), folder / "project")
        try:
            yield anet
        finally:
            stop_daemon(anet.home)


def medians(sides, rounds):
    """Seconds per side. The sides take turns, so that a busy moment hurts all alike."""
    samples = [[] for _ in sides]
    for _ in range(rounds + 1):
        for side, times in zip(sides, samples, strict=True):
            start = time.perf_counter()
            side()
            times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in samples]


def report_ratio(what, ours, baseline, target):
    ratio = ours / baseline
    verdict = "met" if ratio <= target else "MISSED"
    print(
        f"{what}: {ours * 1000:.1f} ms against {baseline * 1000:.1f} ms, "
        f"{ratio:.2f}x (target {target}x, {verdict})"
    )


def report_rate(what, ours, baseline, target):
    ratio = ours.rate / baseline.rate
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"{what}: {ratio:.2f}x (target {target}x, {verdict})\n  anet {ours}\n  against {baseline}"
    )
