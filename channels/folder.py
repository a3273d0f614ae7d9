"""A channel's folder, `channels/NAME/` in the home, with its settings and database."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from channels.platform import User
from hub.protocol.base import Model
from node.home import Home
from node.home_files import read_model, write_model


class ChannelConfig(Model):
    model_config = ConfigDict(extra="allow")

    kind: str
    bot: User
    node: str
    node_id: str
    network_id: str
    settings: dict[str, Any] = Field(repr=False)


@dataclass(frozen=True)
class ChannelFolder:
    path: Path

    @classmethod
    def named(cls, home: Home, name: str) -> "ChannelFolder":
        return cls(home.path / "channels" / name)

    @classmethod
    def all_in(cls, home: Home) -> list["ChannelFolder"]:
        return [cls(file.parent) for file in sorted(home.path.glob("channels/*/config.json"))]

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def database(self) -> Path:
        return self.path / "channel.db"

    def config(self) -> ChannelConfig:
        return read_model(self.path / "config.json", ChannelConfig)

    def save(self, config: ChannelConfig) -> None:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)
        write_model(self.path / "config.json", config)

    def remove(self) -> None:
        shutil.rmtree(self.path)
