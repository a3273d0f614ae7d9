"""Reading what triggers count by the minute, at a cost that does not depend on the tasks stored."""

import time

from hub.protocol.activity import ActivityQuery, Period
from hub.store.engine import Database


class ActivityStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def periods(self, network_id: str, wanted: ActivityQuery) -> list[Period]:
        """Oldest first, and the quiet ones too."""
        first = int(time.time()) // 60 // wanted.minutes - wanted.periods + 1
        rows = await self._db.all(
            """SELECT minute / :minutes AS period, sum(completed) AS completed,
                      sum(failed) AS failed, sum(tokens) AS tokens, sum(cost) AS cost
               FROM activity_minutes WHERE network_id = :network_id AND minute >= :start
               GROUP BY 1""",
            network_id=network_id,
            minutes=wanted.minutes,
            start=first * wanted.minutes,
        )
        counted = {row["period"]: row for row in rows}
        return [
            Period.model_validate(counted.get(period, {}) | {"start": period * wanted.minutes * 60})
            for period in range(first, first + wanted.periods)
        ]
