"""The record of the imported settings that the operator approved, kept in the node's folder."""

from pathlib import Path

from pydantic import Field, JsonValue

from hub.protocol.base import Model
from node.config.folder import NodeFolder
from node.config.models import Argument, VariableName
from node.home_files import read_model


class ImportApproval(Model):
    source: Path
    settings: dict[str, JsonValue] = Field({}, repr=False)
    digests: dict[str, str] = Field({}, description="Of each reference's value.", repr=False)

    @classmethod
    def of(cls, folder: NodeFolder) -> "ImportApproval | None":
        return read_model(folder.approval_file, cls) if folder.approval_file.exists() else None


class Import(Model):
    """A request to the daemon to create or update a node from an approved import."""

    alias: str
    aid: str | None = Field(description="The node that it updates.")
    approval: ImportApproval
    secrets: dict[VariableName, Argument] = Field(description="New and changed ones.", repr=False)
    search_path: str
