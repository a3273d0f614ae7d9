"""An `output_dir`: the files that change there during a turn go back with its result."""

import os
import shutil
import stat
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import FILES_PER_MESSAGE, MIB

_EACH_BYTES = 16 * MIB
_ALL_BYTES = 64 * MIB


class OutputFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = Path(os.path.realpath(folder))
        self._before = self._plain_files()

    def copy_changed(self, outgoing: Path) -> None:
        now = self._plain_files()
        sizes = {path: facts[0] for path, facts in now.items() if self._before.get(path) != facts}
        if (
            len(sizes) > FILES_PER_MESSAGE
            or max(sizes.values(), default=0) > _EACH_BYTES
            or sum(sizes.values()) > _ALL_BYTES
        ):
            raise AnetError(
                Reason.INVALID_OUTPUT,
                f"What changed in {self._folder} is over the limit of {FILES_PER_MESSAGE} files, "
                f"{_EACH_BYTES // MIB} MiB each and {_ALL_BYTES // MIB} MiB in all; "
                "it is still there.",
            )
        for path in sizes:
            name = "-".join(path.relative_to(self._folder).parts)
            while os.path.lexists(outgoing / name):
                name = f"_{name}"
            shutil.copyfile(path, outgoing / name, follow_symlinks=False)

    def _plain_files(self) -> dict[Path, tuple[int, int]]:
        """A link could lead to something that the agent was never allowed to read."""
        files = {}
        for folder, _, names in () if self._folder.is_symlink() else os.walk(self._folder):
            for path in (Path(folder, name) for name in names):
                try:
                    found = path.lstat()
                except FileNotFoundError:
                    continue
                if stat.S_ISREG(found.st_mode):
                    files[path] = found.st_size, found.st_ctime_ns
        return files
