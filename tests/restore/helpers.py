"""Backing up and restoring homes whose daemons run inside the test."""

import asyncio
import contextlib

from anet_tui.backup.archive import Archive
from anet_tui.backup.create import back_up
from anet_tui.backup.restore import restore_home
from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from node.home import Home


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def restored(file, folder, unused_since=False):
    with Archive.open(file) as archive:
        archive.check()
        return restore_home(Home(folder), archive, unused_since=unused_since)


@contextlib.asynccontextmanager
async def running(folder):
    async with Daemon.open(Home(folder), port=0), Client.open(Home(folder)) as client:
        yield client


async def backed_up(home, name="copy"):
    await asyncio.to_thread(back_up, home, file := home.path.with_name(name), with_hub=True)
    return file


@contextlib.asynccontextmanager
async def running_from(file, folder, unused_since=False):
    """Yields the restored home's client, with what the restore returned as its `restore`."""
    done = await asyncio.to_thread(restored, file, folder, unused_since)
    async with running(folder) as client:
        object.__setattr__(client, "restore", done)
        yield client
