"""The processes of a run, and what can befall them."""

import asyncio
import contextlib
import json
import re
import resource
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil

from node.home import Home
from tests.support.command import BIN, UNPRIVILEGED
from tests.torture.clock import Clock

SOURCE = Path(__file__).parents[2]
PATIENCE = 200
"""Seconds without progress, after which a run is given up."""
CAN_STARVE = hasattr(resource, "prlimit")

_UP = re.compile(rb"anet is up \(hub at http://127.0.0.1:(\d+)\D")


class Stuck(Exception):
    """The run cannot go on."""


class Process:
    def __init__(self, name, folder, command):
        self.name = name
        self._command = command
        self._folder = folder
        self._log = folder / f"{name}.log"
        self._env = {
            "HOME": str(folder.path),
            "PATH": f"{BIN}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(SOURCE),
        }
        self._process = None

    @classmethod
    def of_module(cls, name, folder, module, *arguments):
        command = [sys.executable, "-S", "-m", f"tests.torture.{module}", folder.path, *arguments]
        return cls(name, folder, command)

    @property
    def died(self):
        """By itself."""
        return self._has_ended

    @property
    def _has_ended(self):
        return self._process is not None and self._process.returncode is not None

    async def start(self):
        with self._log.open("ab") as log:
            self._process = await asyncio.create_subprocess_exec(
                *map(str, self._command),
                env=self._environment(),
                cwd=self._folder.path,
                stdin=DEVNULL,
                stdout=log,
                stderr=log,
            )

    async def kill(self):
        process, self._process = self._process, None
        if process and process.returncode is None:
            process.kill()
            await process.wait()

    async def sleep(self, seconds):
        """With all its agents, as under a closed lid."""
        top = psutil.Process(self._process.pid)
        top.suspend()
        asleep = [top, *top.children(recursive=True)]
        try:
            _each(asleep, psutil.Process.suspend)
            await asyncio.sleep(seconds)
        finally:
            _each(asleep, psutil.Process.resume)

    async def starve(self, seconds):
        """Let it open no further file or socket."""
        limits = resource.prlimit(self._process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self._process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        try:
            await asyncio.sleep(seconds)
        finally:
            resource.prlimit(self._process.pid, resource.RLIMIT_NOFILE, limits)

    def _environment(self):
        return self._env


class Machine(Process):
    """A home and its daemon, with a wall clock of its own."""

    def __init__(self, name, folder, *options, **env):
        command = [*UNPRIVILEGED, BIN / "anet", "up", "--foreground", *options]
        super().__init__(name, folder, command)
        self.home = Home(folder / name)
        self.port = None
        """Its hub's, while it is up."""
        self._env |= env | {"ANET_HOME": str(self.home.path)}
        self.clock = Clock(folder, name)

    @property
    def died(self):
        return self.port is not None and self._has_ended

    @property
    def config(self):
        return json.loads(self.home.config_file.read_text())

    async def start(self):
        """A hub does not start while its database restarts, and is tried again, as by systemd."""
        deadline = time.monotonic() + PATIENCE
        while not (up := _UP.search(said := await self._try_to_start(deadline))):
            if b"[storage_failed]" not in said or time.monotonic() > deadline:
                raise Stuck(f"{self.name} did not start: {said.decode()}")
        self.port = int(up[1])

    async def _try_to_start(self, deadline):
        """What it has said once it is up or has ended."""
        known = self._log.stat().st_size if self._log.exists() else 0
        await super().start()
        while not (self._has_ended or _UP.search(self._log.read_bytes()[known:])):
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.05)
        said = self._log.read_bytes()[known:]
        if not _UP.search(said):
            await self.kill()
        return said

    async def kill(self):
        self.port = None
        await super().kill()

    async def anet(self, *arguments):
        command = await asyncio.create_subprocess_exec(
            BIN / "anet",
            *map(str, arguments),
            env=self._env | {"ANET_TOKEN": self.config["token"]},
            cwd=self._folder / "work",
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )
        out, err = await command.communicate()
        if command.returncode:
            raise Stuck(f"`anet {' '.join(map(str, arguments))}` failed: {err.decode()}")
        return out.decode()

    def _environment(self):
        return self._env | self.clock.env


def _each(processes, act):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            act(process)
