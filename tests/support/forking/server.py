"""Imports anet once, then forks for each client. A script, so that it can serve a release too."""

import asyncio
import atexit
import contextlib
import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

DAEMON = "--as-the-daemon"


def preload():
    import anet_tui.cli
    import anet_tui.daemon.process

    for module in pkgutil.walk_packages(anet_tui.cli.__path__, "anet_tui.cli."):
        importlib.import_module(module.name)


async def warm_up():
    """Load what anet imports late, and fill its caches. This knows today's modules only."""
    import typer

    from anet_tui.cli.registry import app
    from anet_tui.client.client import Client
    from anet_tui.daemon.daemon import Daemon
    from node.home import Home

    for name in ("node.mcp.server", "zxcvbn"):
        importlib.import_module(name)
    group = typer.main.get_command(app)
    group.get_command(typer.Context(group), "task")
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder, "home"))
        (project := Path(folder, "project")).mkdir()
        async with Daemon.open(home, port=0), Client.open(home) as client:
            await client.create_node(alias="echo", runtime="echo", workdir=project)


def fork_daemons_too(client):
    """Have the daemon that a command launches come from this server as well."""
    start = subprocess.Popen.__init__

    def starting(self, args, *others, **options):
        if args == [sys.executable, "-P", "-m", "anet_tui.daemon"]:
            args = [client, DAEMON]
        start(self, args, *others, **options)

    subprocess.Popen.__init__ = starting


def serve(listener):
    """Return a client's request in a forked child. The server itself exits when stdin closes."""
    children = {}
    ended, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        for ready in select.select([0, listener, ended, *children], [], [])[0]:
            if ready == 0:
                for pid in children.values():
                    os.kill(pid, signal.SIGKILL)
                os._exit(0)
            elif ready is ended:
                ended.recv(4096)
                report_exits(children)
            elif ready is listener and (accepted := accept(listener)):
                client, descriptors, request = accepted
                if not (pid := os.fork()):
                    signal.set_wakeup_fd(-1)
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    for each in (listener, ended, wake, client, *children):
                        each.close()
                    return descriptors, *request
                children[client] = pid
                for descriptor in descriptors:
                    os.close(descriptor)
            elif ready in children:  # A signal's number, or nothing if the client was killed.
                os.kill(children[ready], (ready.recv(1) or [signal.SIGKILL])[0])


def accept(listener):
    """None if the client was killed before it had asked."""
    client, _ = listener.accept()
    size, descriptors, _, _ = socket.recv_fds(client, 4, 4)
    with contextlib.suppress(EOFError):
        request = client.recv(int.from_bytes(size), socket.MSG_WAITALL)
        return client, descriptors, marshal.loads(request)
    client.close()
    for descriptor in descriptors:
        os.close(descriptor)
    return None


def report_exits(children):
    for client, pid in list(children.items()):
        done, status = os.waitpid(pid, os.WNOHANG)
        if done:
            del children[client]
            with client, contextlib.suppress(OSError):
                client.send(b"%d" % os.waitstatus_to_exitcode(status))


def become(descriptors, arguments, environment, umask):
    os.setsid()
    os.umask(umask)
    os.fchdir(descriptors[3])
    for number in range(3):
        os.dup2(descriptors[number], number)
    for descriptor in descriptors:
        os.close(descriptor)
    sys.stdin = sys.__stdin__ = os.fdopen(0, errors="surrogateescape", closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    sys.argv = arguments
    os.environb.clear()
    os.environb.update(environment)
    tempfile.tempdir = None
    time.tzset()


def run():
    """Run the command, and end as Python does, but without taking every module apart."""
    code = 0
    try:
        if sys.argv[1:] == [DAEMON]:
            runpy.run_module("anet_tui.daemon", run_name="__main__")
        else:
            pkgutil.resolve_name("anet_tui.cli.main:main")()
    except SystemExit as leaving:
        if not isinstance(code := leaving.code or 0, int):
            raise
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    listening, client, *shortcuts = sys.argv[1:]
    gc.disable()
    if shortcuts:
        runpy.run_path(shortcuts[0])["take_shortcuts"]()
    preload()
    if shortcuts:
        asyncio.run(warm_up())
    fork_daemons_too(client)
    gc.collect()
    gc.freeze()  # Or a child's collector would copy every page.
    gc.enable()
    become(*serve(socket.socket(fileno=int(listening))))
    run()
