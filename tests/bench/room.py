"""The control room on 100,000 tasks and 500 nodes under 200 events a second, beside an empty one.

Run: python -m tests.bench.room [ROUNDS]

Times are by the clock, with the processor's beside them for a machine that is busy. On an empty
network `j` draws nothing, so its baseline is a network of three nodes and three tasks.
"""

import contextlib
import os
import random
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

import psutil

from anet_tui.settings import HomeConfig
from tests.bench.first_frame import MINIMAL, seconds_until
from tests.bench.measure import report_ratio, throwaway_anet
from tests.support.command import BIN
from tests.support.terminal import open_pty
from tests.support.waiting import PATIENCE

NODES, TASKS, RATE = 500, 100_000, 200
LEVEL = 0.2
"""Megabytes a round that count as levelled off. One dialog that is never freed takes about 1."""
ROOT = Path(__file__).parents[2]
WALK = [
    ("3", "to Tasks"),
    *[("j", "move in Tasks"), ("k", "move in Tasks")] * 2,
    ("?", "help"),
    ("escape", "close help"),
    ("1", "to Overview"),
    ("2", "to Nodes"),
    *[("j", "move in Nodes"), ("k", "move in Nodes")] * 2,
]


class Room:
    """In a real pseudo-terminal, on a hub of its own."""

    def __init__(self, stack, nodes, tasks):
        self.anet = anet = stack.enter_context(throwaway_anet())
        self._env = anet.env | {"TERM": "xterm-256color", "PYTHONPATH": str(ROOT)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self._hub = self._start(stack, "room_hub", anet.cwd, nodes, tasks, **pipes)
        url, token = self._hub.stdout.readline().split()
        anet.home.create()
        HomeConfig.update(anet.home, hub=url, token=token)
        anet("up")
        self.output = bytearray()
        near, far = open_pty(120, 40)
        ours, theirs = socket.socketpair()
        terminal = {"stdin": far, "stdout": far, "stderr": far, "pass_fds": [theirs.fileno()]}
        self.process = psutil.Process(
            self._start(stack, "room_probe", theirs.fileno(), **terminal).pid
        )
        os.close(far)
        theirs.close()
        self._probe = stack.enter_context(stack.enter_context(ours).makefile("rw"))
        threading.Thread(target=self._drain, args=[near], daemon=True).start()
        self.wait_for(b" running")

    def _start(self, stack, module, *arguments, **options):
        command = [sys.executable, "-m", f"tests.bench.{module}", *map(str, arguments)]
        process = stack.enter_context(subprocess.Popen(command, env=self._env, **options))
        stack.callback(process.kill)
        return process

    def _drain(self, near):
        with contextlib.suppress(OSError):
            while data := os.read(near, 65_536):
                self.output += data

    def wait_for(self, mark, meanwhile=lambda: None):
        deadline = time.monotonic() + PATIENCE
        while mark not in self.output:
            assert time.monotonic() < deadline, f"{mark} was never drawn: {self.output[-3000:]}"
            meanwhile()
            time.sleep(0.02)

    def press(self, key):
        print(key, time.monotonic(), file=self._probe, flush=True)
        return tuple(map(float, self._probe.readline().split()))

    def set_rate(self, rate):
        """Returns the rate that was reached until now."""
        print(rate, file=self._hub.stdin)
        return float(self._hub.stdout.readline())

    @property
    def megabytes(self):
        return self.process.memory_info().rss / 1e6

    @property
    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])


def report(what, figure, target, unit):
    verdict = "met" if figure < target else "MISSED"
    print(f"{what}: {figure:.2f} {unit} (target under {target}, {verdict})")


def p95(samples, clock):
    return statistics.quantiles([each[clock] for each in samples], n=20, method="inclusive")[-1]


def keys(busy, empty, small, rounds):
    samples, pauses, memory = defaultdict(list), random.Random(0), []
    busy.set_rate(RATE)
    began = time.monotonic(), busy.cpu_seconds
    for number in range(rounds + 1):
        for key, what in WALK:
            for room in (busy, empty, small):
                time.sleep(pauses.uniform(0.04, 0.08))
                took = room.press(key)
                samples[room, what] += [took] if number else []  # The first round imports.
        memory.append(busy.megabytes)
    share = (busy.cpu_seconds - began[1]) / (time.monotonic() - began[0])
    print(f"{busy.set_rate(0):.0f} events a second; the control room used {share:.0%} of a core")
    for what in dict.fromkeys(what for _, what in WALK):
        sides = samples[busy, what], samples[small if what.startswith("move") else empty, what]
        for clock, name in enumerate(("clock", "processor")):
            report_ratio(f"{what}, p95, {name}", *(p95(side, clock) for side in sides), 2)
    report("memory", max(memory), 150, "MB")
    if len(settled := memory[len(memory) // 2 :]) > 2:  # Caches fill in the first half.
        growth = statistics.linear_regression(range(len(settled)), settled).slope
        report("memory's growth in the later rounds", growth, LEVEL, "MB a round")
    print(
        f"on an empty network {empty.megabytes:.0f} MB; after each round:",
        *(f"{each:.0f}" for each in memory),
    )


def first_frame(busy, runs):
    busy.set_rate(RATE)
    pairs = [
        seconds_until([b"Approvals"], [BIN / "anet", "tui"], busy.anet)
        + seconds_until([b"drawn"], [sys.executable, "-c", MINIMAL], busy.anet)
        for _ in range(runs)
    ]
    busy.set_rate(0)
    report_ratio("first frame", *map(statistics.median, zip(*pairs, strict=True)), 2.5)


def idle(room, seconds=60):
    """In Tasks, where each row's age changes once in that time."""
    room.press("3")
    time.sleep(3)
    used, written = room.cpu_seconds, len(room.output)
    time.sleep(seconds)
    report("idle", 100 * (room.cpu_seconds - used) / seconds, 1, "% of a core")
    report("idle output", (len(room.output) - written) / seconds, 200, "bytes a second")


def large_result(room):
    """Keys go on being pressed while it loads; the slowest shows the longest stall."""
    room.output.clear()
    began, times = time.monotonic(), [room.press(key) for key in [*"3/enormous", "enter"]]
    room.wait_for(b"quick brown", lambda: times.append(room.press("g")))
    print(
        f"a 4 MiB result is open after {time.monotonic() - began:.1f} s, at {room.megabytes:.0f} MB"
    )
    report("slowest key meanwhile, processor", 1000 * max(cpu for _, cpu in times), 200, "ms")


def main(rounds=20):
    with contextlib.ExitStack() as stack:
        busy, empty, small = Room(stack, NODES, TASKS), Room(stack, 0, 0), Room(stack, 3, 3)
        time.sleep(10)  # Every node's balance is read once.
        idle(busy)
        keys(busy, empty, small, rounds)
        large_result(busy)
        first_frame(busy, min(rounds, 9))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
