"""The query model for searching and sorting the audit log."""

from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from hub.protocol.accounts.models import AuditFilter
from hub.protocol.base import Name
from hub.protocol.sorting import Cursor


class AuditQuery(AuditFilter):
    seen_from: Name | None = Field(None, description="Only that network's rows, and no network's.")
    search: Name | None = Field(None, description="Words that must all be in a row.")
    zone: ZoneInfo | None = Field(None, description="In which `search` reads times, if not UTC.")
    sort: Literal["age", "user", "action", "what"] | None = None
    reverse: bool = False
    cursor: Cursor | None = None
