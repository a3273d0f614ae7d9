"""A node's folder in the home: its definition, keys, token, journal and log."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hub.protocol.base import Model, check_alias, normal_alias
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import NodeCredentials
from node.config.models import NodeConfig
from node.home import Home
from node.home_files import read_model, read_variables, sync_folder, write_model, write_private
from node.identity.key import Identity, Recovery
from node.identity.recovery import RecoveryFile

_STAGING = ".creating-"


class StoredCredentials(NodeCredentials):
    hub: str | None
    """The hub that issued them, or None for the home's own. No other is ever shown the token."""
    key_number: int = 0
    """Of the node's key at that time. An emergency rotation since then voids the token."""
    only_hub: bool = False
    """Whether the node is known never to have been on another hub, where it may have credit."""


@dataclass
class NodeFolder:
    path: Path

    @classmethod
    def all_in(cls, home: Home) -> list["NodeFolder"]:
        return [cls(file.parent) for file in sorted(home.nodes.glob("[!.]*/identity.json"))]

    @classmethod
    def create(
        cls,
        home: Home,
        alias: str,
        config: NodeConfig,
        secrets: Mapping[str, str],
        approval: Model | None = None,
    ) -> "NodeFolder":
        with cls._staged(home, alias) as staging:
            identity, recovery = Identity.generate()
            write_model(staging.config_file, config)
            if secrets:
                staging.write_secrets(secrets)
            if approval:
                write_model(staging.approval_file, approval)
            write_model(staging.identity_file, identity)
            write_model(staging.clear_recovery_file, recovery)
        return cls(home.nodes / alias)

    @classmethod
    def restore(
        cls, home: Home, alias: str, config: NodeConfig, identity: Identity
    ) -> "NodeFolder":
        with cls._staged(home, alias) as staging:
            write_model(staging.config_file, config)
            write_model(staging.identity_file, identity)
        return cls(home.nodes / alias)

    @classmethod
    @contextlib.contextmanager
    def _staged(cls, home: Home, alias: str) -> Iterator["NodeFolder"]:
        """Yield a temporary folder, then rename it into place atomically."""
        staging = cls(Path(tempfile.mkdtemp(dir=home.nodes, prefix=_STAGING)))
        try:
            yield staging
            staging.path = staging.path.rename(home.nodes / alias)
            sync_folder(home.nodes)
        except BaseException:
            shutil.rmtree(staging.path, ignore_errors=True)
            raise

    @staticmethod
    def clear_unfinished(home: Home) -> None:
        """Remove the temporary folders left by a crash during node creation."""
        for path in home.nodes.glob(f"{_STAGING}*"):
            shutil.rmtree(path, ignore_errors=True)

    @property
    def alias(self) -> str:
        return normal_alias(self.path.name)

    @property
    def config_file(self) -> Path:
        return self.path / "config.json"

    @property
    def approval_file(self) -> Path:
        """The record of the approved import. Only a node imported from a project has one."""
        return self.path / "imported.json"

    @property
    def identity_file(self) -> Path:
        return self.path / "identity.json"

    @property
    def clear_recovery_file(self) -> Path:
        """The unencrypted recovery key. It exists only until the identity is protected."""
        return self.path / "recovery.json"

    @property
    def recovery_file(self) -> Path:
        """The encrypted recovery file, which the user should copy elsewhere."""
        return self.path / "recovery.anetrec"

    @property
    def credentials_file(self) -> Path:
        return self.path / "token.json"

    @property
    def kept_key_file(self) -> Path:
        """Marks a folder that was made for the key of a deleted node."""
        return self.path / "kept-key"

    @property
    def journal_file(self) -> Path:
        return self.path / "journal.db"

    @property
    def attached_file(self) -> Path:
        """The lock file held by the terminal that has taken the node over."""
        return self.path / "attached.lock"

    @property
    def log_file(self) -> Path:
        return self.path / "node.log"

    def config(self) -> NodeConfig:
        return read_model(self.config_file, NodeConfig)

    def resolved_config(self) -> NodeConfig:
        return self.config().resolved(self.secrets())

    def secrets(self) -> dict[str, str]:
        """Read the `.env`, which holds the values of the config's `_envRef`s."""
        return read_variables(self.path / ".env")

    def write_secrets(self, secrets: Mapping[str, str]) -> None:
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\r": "\\r", "\n": "\\n"})
        lines = (f'{name}="{value.translate(escapes)}"\n' for name, value in secrets.items())
        write_private(self.path / ".env", "".join(lines).encode())

    def identity(self) -> Identity:
        return read_model(self.identity_file, Identity)

    def clear_recovery(self) -> Recovery:
        return read_model(self.clear_recovery_file, Recovery)

    def settle_recovery(self) -> None:
        """Update the recovery files to match `identity.json`. They may lag after a crash."""
        identity, credentials = self.identity(), self.credentials()
        if identity.sealed is None:
            return
        wanted = RecoveryFile(
            alias=self.alias,
            network_id=credentials.network_id if credentials else None,
            key_log=identity.key_log,
            sealed=identity.sealed,
        )
        found = None
        with contextlib.suppress(AnetError):
            found = read_model(self.recovery_file, RecoveryFile)
        if found != wanted:
            write_model(self.recovery_file, wanted)
        if self.clear_recovery_file.exists():
            self.clear_recovery_file.unlink()
            sync_folder(self.path)

    def aid_if_readable(self) -> str | None:
        with contextlib.suppress(AnetError):
            return self.identity().aid
        return None

    def credentials(self) -> StoredCredentials | None:
        file = self.credentials_file
        return read_model(file, StoredCredentials) if file.exists() else None

    def rename(self, alias: str) -> None:
        target = self.path.with_name(check_alias(alias))
        if target.exists() and not target.samefile(self.path):
            raise AnetError(Reason.ALIAS_TAKEN, f"{target} exists, so the folder keeps its name.")
        self.path = self.path.rename(target)
        sync_folder(target.parent)

    @property
    def stopped(self) -> bool:
        """Whether the operator stopped the node. It stays stopped when the daemon restarts."""
        return (self.path / "stopped").exists()

    def set_stopped(self, stopped: bool) -> None:
        if stopped:
            write_private(self.path / "stopped", b"")
        else:
            (self.path / "stopped").unlink(missing_ok=True)

    def remove(self) -> None:
        self.identity_file.unlink()  # From here on it is no node, even after a crash.
        shutil.rmtree(self.path)
