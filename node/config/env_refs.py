"""Store and resolve a node's `_envRef` values, kept in the `.env` beside its config."""

import os
from collections.abc import Mapping
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.config.models import EnvRef, NodeConfig
from node.files import read_variables, write_private


def read_secrets(folder: Path) -> dict[str, str]:
    return read_variables(folder / ".env")


def write_secrets(folder: Path, secrets: Mapping[str, str]) -> None:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\r": "\\r", "\n": "\\n"})
    lines = (f'{name}="{value.translate(escapes)}"\n' for name, value in secrets.items())
    write_private(folder / ".env", "".join(lines).encode())


def resolved(config: NodeConfig, secrets: Mapping[str, str]) -> NodeConfig:
    known = {**os.environ, **secrets}
    env = dict(config.env)
    for name, value in config.env.items():
        if isinstance(value, EnvRef):
            if value.variable not in known:
                raise AnetError(
                    Reason.BAD_CONFIG,
                    f"{name} refers to the variable {value.variable}, which is not set; "
                    "put it in the `.env` beside the node's config.json, and try again.",
                )
            env[name] = known[value.variable]
    return config.model_copy(update={"env": env})
