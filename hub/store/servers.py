"""SQL for machines' latest readings and a day of their history."""

import time
from dataclasses import dataclass

from hub.protocol.servers import Bucket, HostReport, HostSample
from hub.store.engines.base import Engine

_HOSTS_PER_OWNER = 1_000


@dataclass(frozen=True)
class Host:
    seq: int
    owner_id: str
    owner: str
    hostname: str
    sample: HostSample
    last_seen: float


def _extreme(beats: str, column: str) -> str:
    old, new = f"m.{column}", f"excluded.{column}"
    return f"{column} = CASE WHEN {old} IS NULL OR {new} {beats} {old} THEN {new} ELSE {old} END"


_ADD_TO_MINUTE = f"""
    INSERT INTO host_minutes AS m VALUES (
        :seq, :minute, 1, CAST(:cpu IS NOT NULL AS INTEGER), coalesce(:cpu, 0),
        CAST(:cpu_load_1min IS NOT NULL AS INTEGER), coalesce(:cpu_load_1min, 0),
        :mem_avail_gb, :mem_used_gb, :disk_avail_gb, :disk_used_gb)
    ON CONFLICT (host_seq, minute) DO UPDATE SET samples = m.samples + 1,
        cpu_samples = m.cpu_samples + excluded.cpu_samples, cpu_sum = m.cpu_sum + excluded.cpu_sum,
        load_samples = m.load_samples + excluded.load_samples,
        load_sum = m.load_sum + excluded.load_sum,
        {_extreme("<", "mem_avail_gb")}, {_extreme(">", "mem_used_gb")},
        {_extreme("<", "disk_avail_gb")}, {_extreme(">", "disk_used_gb")}"""
_DROP_EXCESS = f"""
    DELETE FROM hosts WHERE seq = (
        SELECT seq FROM hosts WHERE network_id = :network_id AND owner_id = :owner_id
        ORDER BY last_seen DESC LIMIT 1 OFFSET {_HOSTS_PER_OWNER})"""


class HostStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def record(self, network_id: str, owner_id: str, report: HostReport, at: float) -> None:
        host, whose = report.host, {"network_id": network_id, "owner_id": owner_id}
        async with self._db.write() as tx:
            (row,) = await tx.all(
                """INSERT INTO hosts (network_id, owner_id, hostname, sample, last_seen)
                   VALUES (:network_id, :owner_id, :hostname, :sample, :at)
                   ON CONFLICT (network_id, owner_id, hostname)
                   DO UPDATE SET sample = :sample, last_seen = :at RETURNING seq""",
                hostname=host.hostname,
                sample=host.model_dump_json(),
                at=at,
                **whose,
            )
            await tx.execute(_DROP_EXCESS, **whose)
            await tx.execute(
                _ADD_TO_MINUTE, seq=row["seq"], minute=int(at // 60), cpu=host.cpu_pct, **dict(host)
            )
            for node_id, sample in report.agents.items():
                await tx.execute(
                    """UPDATE nodes SET process = :process WHERE id = :id AND owner_id = :owner_id
                       AND network_id = :network_id AND coalesce(process, '') <> :process""",
                    id=node_id,
                    process=sample.model_dump_json(),
                    **whose,
                )

    async def all(self, network_id: str) -> list[Host]:
        rows = await self._db.all(
            """SELECT seq, owner_id, username AS owner, hostname, sample, last_seen
               FROM hosts JOIN users ON users.id = owner_id WHERE network_id = :network_id""",
            network_id=network_id,
        )
        for row in rows:
            row["sample"] = HostSample.model_validate_json(row["sample"])
        return [Host(**row) for row in rows]

    async def history(self, host_seq: int, minutes: int, bucket_minutes: int) -> list[Bucket]:
        rows = await self._db.all(
            """SELECT minute / :size * :size * 60 AS ts, sum(samples) AS count,
                      round(CAST(sum(cpu_sum) / nullif(sum(cpu_samples), 0) AS NUMERIC), 1)
                          AS cpu_pct,
                      round(CAST(sum(load_sum) / nullif(sum(load_samples), 0) AS NUMERIC), 2)
                          AS cpu_load_1min,
                      min(mem_avail_gb) AS mem_avail_gb, max(mem_used_gb) AS mem_used_gb,
                      min(disk_avail_gb) AS disk_avail_gb, max(disk_used_gb) AS disk_used_gb
               FROM host_minutes WHERE host_seq = :seq AND minute > :start
               GROUP BY ts ORDER BY ts""",
            seq=host_seq,
            size=bucket_minutes,
            start=int(time.time() // 60) - minutes,
        )
        return [Bucket.model_validate(row) for row in rows]

    async def prune(self, samples_before: float, hosts_before: float) -> None:
        async with self._db.write() as tx:
            await tx.execute("DELETE FROM hosts WHERE last_seen < :before", before=hosts_before)
            await tx.execute(
                "DELETE FROM host_minutes WHERE minute < :before", before=samples_before // 60
            )
