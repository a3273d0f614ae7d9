"""The released versions, taken from git's history and installed beside today's."""

import io
import os
import site
import subprocess
import sysconfig
import tarfile
import tomllib
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

RELEASES = {
    1: "29e8fb019f1e269e262b62670c11b8860f7de92c",  # 0.1.0
}
"""Each released format of the home, with the commit that writes it."""

ROOT = Path(__file__).parents[2]

_SCRIPT = """\
#!{python}
import pkgutil
pkgutil.resolve_name("{entry_point}")()
"""


@dataclass(frozen=True)
class Release:
    source: Path
    programs: Path
    """Holds its `anet`, and a `python` that imports its source and not today's."""

    @classmethod
    def install(cls, commit, folder):
        release = cls(folder / "source", folder / "venv" / "bin")
        with tarfile.open(fileobj=io.BytesIO(_archive(commit))) as archive:
            archive.extraction_filter = lambda member, _: member  # It is our own history.
            archive.extractall(release.source)
        release._make_environment(folder / "venv")
        return release

    def _make_environment(self, folder):
        """PYTHONPATH would not do: agents and the daemon's helpers are not given it."""
        venv.create(folder, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        # Python reads no .pth file in a folder that is added so, and today's source is in one.
        paths = [self.source, *site.getsitepackages()]
        (packages / "release.pth").write_text("".join(f"{path}\n" for path in paths))

        project = tomllib.loads((self.source / "pyproject.toml").read_text())["project"]
        name, version = project["name"], project["version"]
        (about := packages / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
        (about / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        script, python = self.programs / "anet", self.programs / "python"
        script.write_text(_SCRIPT.format(python=python, entry_point=project["scripts"]["anet"]))
        script.chmod(0o755)


def _archive(commit):
    done = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if done.returncode:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"The released commit {commit[:7]} needs a git clone with its whole history.")
    return done.stdout
