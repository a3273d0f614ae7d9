"""The home folder, where a daemon keeps all its data: `ANET_HOME`, by default `~/.anet`."""

import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from hub.protocol.errors import AnetError, Reason

_LONGEST_SOCKET_PATH = 100  # macOS allows 104 bytes, Linux 108.


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> "Home":
        """Find the home from ANET_DATA_DIR (a home or a node's folder), or else ANET_HOME."""
        if "ANET_HUB" in os.environ:  # Its token must not reach the home's hub.
            raise AnetError(
                Reason.BAD_CONFIG,
                "This works on the home, and ANET_HUB names a hub to use without one; "
                "unset ANET_HUB and its ANET_TOKEN.",
            )
        if given := os.environ.get("ANET_DATA_DIR"):
            path = Path(given).expanduser().resolve()
            return cls(path.parent.parent if path.parent.name == "nodes" else path)
        return cls(Path(os.environ.get("ANET_HOME") or "~/.anet").expanduser().resolve())

    @property
    def config_file(self) -> Path:
        return self.path / "config.json"

    @property
    def server(self) -> Path:
        return self.path / "server"

    @property
    def nodes(self) -> Path:
        return self.path / "nodes"

    @property
    def kept_keys(self) -> Path:
        """The folder for the keys of deleted nodes that may still own credit."""
        return self.path / "kept-keys"

    @property
    def work(self) -> Path:
        """The folder for the working directories of nodes that were given none."""
        return self.path / "work"

    @property
    def default_identity_file(self) -> Path:
        """The file with the default identity's AID, which a rename does not change."""
        return self.path / "default-identity"

    @property
    def log_file(self) -> Path:
        return self.path / "daemon.log"

    @property
    def lock_file(self) -> Path:
        return self.path / "daemon.lock"

    @property
    def socket(self) -> Path:
        inside = self.path / "daemon.sock"
        if len(os.fsencode(inside)) <= _LONGEST_SOCKET_PATH:
            return inside
        name = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:24]
        return _private_temporary_folder() / f"{name}.sock"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
            self.nodes.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise AnetError(
                Reason.BAD_CONFIG,
                f"{self.path} cannot serve as anet's home ({error.strerror}); "
                "set ANET_HOME to a folder that you can write to.",
            ) from None


def _private_temporary_folder() -> Path:
    # Not $TMPDIR: the daemon and each of its clients must arrive at the same path.
    folder = Path(f"/tmp/anet-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode != stat.S_IFDIR | 0o700:
        raise AnetError(
            Reason.BAD_CONFIG,
            f"{folder} is not private to you; remove it, or set ANET_HOME to a shorter path.",
        )
    return folder
