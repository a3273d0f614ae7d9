"""Keeping the key of a deleted node that may still own credit, which no other key can spend."""

from hub.protocol.errors import AnetError, Reason
from node.config.definition import define
from node.config.folder import NodeFolder, StoredCredentials
from node.config.models import NodeDraft
from node.home import Home
from node.home_files import sync_folder, write_model, write_private


def may_have_credit(
    folder: NodeFolder, credentials: StoredCredentials | None, hub_checked: bool
) -> bool:
    """Return whether a node may own credit. `hub_checked`: the current hub found none."""
    if credentials is None:  # Never registered, or not with the present hub.
        return folder.credentials_file.exists() or folder.kept_key_file.exists()
    return not (hub_checked and credentials.only_hub)


def keep_key(home: Home, folder: NodeFolder) -> str | None:
    """Copy the key into a `manual` node's folder outside `nodes`, and say where that is."""
    if (aid := folder.aid_if_readable()) is None:
        return None
    kept = NodeFolder(home.kept_keys / aid / folder.alias)
    draft = NodeDraft(alias=folder.alias, runtime="manual", cwd=home.path, search_path="")
    try:
        for path in (home.kept_keys, kept.path.parent, kept.path):
            path.mkdir(mode=0o700, exist_ok=True)
            sync_folder(path.parent)
        write_model(kept.config_file, define(home, folder.alias, draft))
        write_private(kept.kept_key_file, b"")
        for file in (folder.clear_recovery_file, folder.recovery_file, folder.identity_file):
            if file.exists():
                write_private(kept.path / file.name, file.read_bytes())
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"{folder.alias} may have credit on a hub, and its key could not be kept ({error}); "
            "check space and rights there, then delete it again.",
        ) from None
    return (
        f"Its key is kept in {kept.path}, since it may have credit on a hub that it was on before. "
        f"To use that, move the folder into {home.nodes} and restart anet on that hub; "
        "if there is none, delete the folder."
    )
