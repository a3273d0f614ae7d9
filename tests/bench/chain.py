"""Verifying a chain takes linear time and constant memory: `python -m tests.bench.chain`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from node.identity.key import Identity
from tests.support.chains import entries_by, write_export

SIZES = (10_000, 100_000)
ROUNDS = 3

# A process of its own, so that its peak memory is the verifier's.
_VERIFY = """
import sys, time, psutil, pathlib, threading
from node.identity.export import verify_chain
me, peak, done = psutil.Process(), [0], threading.Event()
def watch():
    while not done.wait(0.05):
        peak[0] = max(peak[0], me.memory_info().rss)
threading.Thread(target=watch, daemon=True).start()
start = time.process_time()
length = verify_chain(pathlib.Path(sys.argv[1])).length
print(length, time.process_time() - start, peak[0])
"""


def verify(folder, size):
    printed = subprocess.check_output([sys.executable, "-c", _VERIFY, folder], text=True)
    length, seconds, peak = map(float, printed.split())
    assert length == size
    return seconds / size, peak


def main():
    identity, _ = Identity.generate()
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        folders = dict(zip(SIZES, map(Path, (small, large)), strict=True))
        for size, folder in folders.items():
            write_export(folder, identity, entries_by(identity, size))
        rounds = [[verify(folders[size], size) for size in SIZES] for _ in range(ROUNDS)]
    few, many = (sorted(runs)[ROUNDS // 2] for runs in zip(*rounds, strict=True))
    for size, (seconds, peak) in zip(SIZES, (few, many), strict=True):
        print(f"{size:,} entries: {seconds * 1e6:.0f} µs of CPU each, peak {peak / 2**20:.1f} MiB")
    for what, index, target in (("time an entry", 0, 1.2), ("peak memory", 1, 1.1)):
        ratio = many[index] / few[index]
        print(f"{what}: {ratio:.2f}x (target {target}x, {'met' if ratio <= target else 'MISSED'})")


if __name__ == "__main__":
    main()
