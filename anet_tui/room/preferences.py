"""What the control room remembers in the home. Read before the first frame, so without pydantic."""

import json

from hub.protocol.errors import AnetError, Reason
from node.home import Home


class Preferences:
    def __init__(self, home: Home | None) -> None:
        self._file = home.path / "control-room.json" if home else None
        try:
            stored = self._file.read_bytes() if self._file and self._file.exists() else b"{}"
            self._values = {**json.loads(stored)}
        except (OSError, ValueError, TypeError):
            raise AnetError(
                Reason.BAD_CONFIG,
                f"{self._file} is not a readable JSON object; correct or delete that file.",
            ) from None

    @property
    def theme(self) -> str:
        return str(self._values.get("theme") or "")

    def remember(self, **values: object) -> None:
        from node.files import write_private

        self._values |= values
        if self._file is None:
            return
        try:
            write_private(self._file, json.dumps(self._values, indent=2).encode() + b"\n")
        except OSError as error:
            raise AnetError(
                Reason.STORAGE_FAILED,
                f"{self._file} cannot be written ({error.strerror}), so this choice lasts only "
                "until you quit.",
            ) from None
