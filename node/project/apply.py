"""Apply an approved import in the daemon: create the node, or update the existing one."""

from collections.abc import Mapping
from typing import Any

from hub.protocol.base import build
from node.config.definition import define
from node.config.folder import NodeFolder
from node.config.models import NodeDraft, NodeSettings
from node.fleet import Fleet
from node.home import Home
from node.home_files import write_model
from node.project.approval import Import, ImportApproval

_FIELDS = {*NodeSettings.model_fields, "workdir"}


async def apply_import(fleet: Fleet, request: Import) -> None:
    if request.aid is None:
        draft = _draft(request, request.approval.settings, request.secrets)
        await fleet.create(draft, request.approval)
    else:
        await fleet.redefine(request.aid, lambda folder: _revise(fleet.home, folder, request))


def _revise(home: Home, folder: NodeFolder, request: Import) -> None:
    """Update only the settings that the project changed, keeping the operator's edits."""
    config, after = folder.config(), request.approval
    before = ImportApproval.of(folder) or ImportApproval(source=after.source)
    settings = config.model_dump(mode="json", include=_FIELDS)
    settings |= {f"env.{name}": value for name, value in settings.pop("env").items()}
    stale = {key for key, old in before.settings.items() if after.settings.get(key) != old}
    if stale & {"runtime", "workdir"}:  # These were looked up for the old ones.
        stale |= {"command", "url"}
    settings = {key: value for key, value in settings.items() if key not in stale}
    settings |= {k: v for k, v in after.settings.items() if k in stale or k not in before.settings}

    dropped = before.digests.keys() - after.digests.keys()
    kept = {name: value for name, value in folder.secrets().items() if name not in dropped}
    draft = _draft(request, settings, kept | request.secrets)
    defined = define(home, folder.alias, draft)
    folder.write_secrets(draft.secrets)
    update = {name: getattr(defined, name) for name in _FIELDS}
    write_model(folder.config_file, config.model_copy(update=update))
    write_model(folder.approval_file, after)  # Last, so that a crash only asks again.


def _draft(request: Import, settings: Mapping[str, Any], secrets: Mapping[str, str]) -> NodeDraft:
    return build(
        NodeDraft,
        **{key: value for key, value in settings.items() if key in _FIELDS},
        env={k.removeprefix("env."): v for k, v in settings.items() if k.startswith("env.")},
        alias=request.alias,
        cwd=settings.get("workdir"),
        search_path=request.search_path,
        secrets=secrets,
    )
