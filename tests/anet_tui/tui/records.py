"""The fixed records that the snapshots and the property test start from."""

from datetime import UTC, datetime, timedelta

from hub.protocol.approvals import Approval
from hub.protocol.messages import Message
from hub.protocol.nodes.models import Node, Pause
from hub.protocol.schedules import Schedule
from hub.protocol.servers import Agent, Bucket, Server
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.models import Remark, Step, Task, Transition
from node.gateway.settings import AuthorizedClient, Device, GatewayStatus, PairingCode

NOW = datetime(2026, 3, 14, 9, 30, tzinfo=UTC)

REVIEW = """## One real fault

`check_token` compares with `==`, which **leaks timing**:

```python
return hmac.compare_digest(given, expected)
```

- The tests pass.
- Nothing else needs to change.
"""


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


AID = "bafkreify5uxnqmitisio2bpry6l324mrex3x7ogrkhwoufyocyiexx2lqm"


def node(alias, runtime, status, **fields):
    unset = dict.fromkeys(("detail", "model", "last_seen_at"))
    usual = {"running": 0, "queued": 0, "held": 0, "concurrency": 1, "host": "laptop"}
    return Node(
        **unset | usual | fields,
        id=alias,
        alias=alias,
        aid=AID,
        runtime=runtime,
        status=status,
        network_id="net",
        owner="admin",
        owner_id="me",
        workdir="/srv/shop",
        created_at=ago(9_000),
    )


def task(id, to, text, state, age, **fields):
    ran = [] if state in ("queued", "held") else ["accepted", "running"]
    states = ["queued", *ran, state]
    timeline = [
        Transition(
            at=ago(age - after),
            attempt=1,
            previous=None,
            state=to_state,
            actor=to if after else "admin",
        )
        for to_state, after in zip(dict.fromkeys(states), (0, 0.1, 0.3, 42), strict=False)
    ]
    unset = (
        "reason",
        "detail",
        "parent_id",
        "expires_at",
        "result",
        "partial_output",
        "late_result",
    )
    usual = {"priority": "normal", "steps": [], "context_id": to, "node_aid": "aid"}
    usual |= {"sender": "admin", "sender_id": "me", "sender_user": "admin", "sender_user_id": "me"}
    return Task(
        **dict.fromkeys(unset) | usual | fields,
        id=id,
        state=state,
        title=text,
        text=text,
        node=to,
        node_id=to,
        node_unreachable=False,
        attempt=1,
        version=1,
        network_id="net",
        created_at=ago(age),
        updated_at=ago(age),
        started_at=timeline[2].at if len(timeline) > 2 else None,
        ended_at=timeline[3].at if len(timeline) > 3 else None,
        timeline=timeline,
    )


def message(id, sender, to, text, age, delivered):
    return Message(
        id=id,
        kind="message",
        network_id="net",
        sender=sender,
        to=to,
        title=text,
        text=text,
        task_id=None,
        created_at=ago(age),
        delivered_at=ago(age) if delivered else None,
    )


NODES = [
    node("coder", "claude-code-cli", "working", running=1, model="sonnet"),
    node("digest", "openai", "offline", queued=1, model="qwen3", host="gpu-1"),
    node("linter", "command", "error", detail="ruff is not on PATH; install it, then restart."),
    node("tester", "command", "stopped"),
    node("翻译", "openai", "idle", model="qwen3"),
]
STEPS = [
    Step(id="1", title="Read src/auth.py", status="done"),
    Step(id="2", title="Bash pytest -x", status="denied", detail="It needs permission."),
]
TASKS = [
    task("7f3a91c2", "coder", "Fix it, and add a test", "running", 20, priority="high"),
    task("c01d55e7", "digest", "Summarize today's commits", "queued", 95),
    task(
        "5be204aa",
        "coder",
        "Review the token check",
        "completed",
        300,
        result=REVIEW,
        steps=STEPS,
        input_tokens=48_200,
        output_tokens=900,
        cost=0.31,
    ),
    task(
        "90e1f3b8",
        "tester",
        "Run the whole suite against the staging database",
        "failed",
        4_000,
        reason="backend_failed",
        detail="pytest exited with status 1; check the node's log, then retry the task.",
        partial_output="2 failed, 118 passed",
        late_result="3 failed, 240 passed",
    ),
    task("2d6c7e10", "翻译", "把 README 翻译成中文", "completed", 90_000, result="已完成。"),
]


def part_of(parent, *known, **fields):
    links = {"parent_id": parent.id, "root_id": parent.root_id or parent.id}
    return task(*known, **links, sender=parent.node, sender_id="aid", **fields)


LEAD = task("1e4d70aa", "coder", "Fix the bug, and have it checked", "running", 200, cost=1.2)
CHECK = part_of(LEAD, "2b7c11d0", "reviewer", "Review this diff", "running", 90, cost=0.56)
TEAM = [
    LEAD,
    CHECK,
    part_of(CHECK, "3c90e2f1", "runner", "Run the tests", "running", 40, approvals_waiting=1),
    part_of(LEAD, "4d11ab52", "翻译", "Translate the notes", "completed", 60, input_tokens=2_100),
    *TASKS[2:],
]
STRANGER = {"sender": "planner", "sender_id": "aid", "sender_user": "mei", "external": True}
STRANGER |= {"sender_user_id": "mei"}
UPGRADE = "Upgrade the dependencies.\n\nThen run the tests, and push if they pass."
LOCK = FileRef(name="uv.lock", size=48_000, cid="b" + "a" * 58)
WHICH = Remark(role="node", message_id="1", at=ago(20), text="Simplified or traditional?")
FOR_ME = [
    task("a41b07d9", "coder", UPGRADE, "held", 25, files=[LOCK], **STRANGER),
    task("b52c18ea", "翻译", "Translate the manual", "input-required", 20, remarks=[WHICH]),
    task("c63d29fb", "desk", "May we release today?", "queued", 10, **STRANGER),
]
PATCH = """--- a/src/auth.py
+++ b/src/auth.py
@@ -1,6 +1,9 @@
+import hmac
+
 def check_token(given, expected):
     if not given:
         return False
-    return given == expected
+    return hmac.compare_digest(given, expected)
"""


def permission(id, tool, kind, subject, age, detail=""):
    return Approval(
        **LEAD.model_dump(include={"node", "sender", "sender_user"}),
        id=id,
        task_id=LEAD.id,
        root_id=LEAD.id,
        task_title=LEAD.title,
        tool=tool,
        kind=kind,
        title=subject,
        subjects=[subject],
        detail=detail,
        host="laptop",
        workdir="/srv/shop",
        created_at=ago(age),
        expires_at=ago(age - 86_400),
    )


PERMISSIONS = [
    permission("1", "Bash", "command", "pytest -x tests/test_auth.py", 50),
    permission("2", "Edit", "edit", "/srv/shop/src/auth.py", 30, PATCH),
]
MESSAGES = [
    message("2", "admin", "tester", "Staging is down until noon.", 60, delivered=False),
    message("1", "admin", "coder", "The release branch is frozen.", 700, delivered=True),
]


def server(hostname, level, alerts, cpu, memory, disk, seen=4):
    agents = [
        Agent(
            **node.model_dump(include={"alias", "runtime", "status", "owner_id"}),
            **(
                {"rss_bytes": 412 << 20, "cpu_pct": 38, "uptime_seconds": 9_000}
                if node.running
                else {}
            ),
            node_id=node.id,
            managed=True,
            in_flight_count=node.running,
        )
        for node in NODES
        if node.host == hostname
    ]
    return Server(
        id=hostname,
        hostname=hostname,
        owner="admin",
        last_seen=ago(seen),
        stale=seen > 300,
        alert_level=level,
        alerts=alerts,
        cpu_percent=cpu,
        agents=agents,
        mem_total_gb=32,
        mem_avail_gb=memory,
        disk_total_gb=500,
        disk_avail_gb=disk,
    )


def bucket(minutes_ago, number):
    return Bucket(
        **dict.fromkeys(("cpu_load_1min", "mem_used_gb", "disk_used_gb")),
        ts=ago(60 * minutes_ago),
        count=4,
        cpu_pct=(91 - 23 * number) % 100,
        mem_avail_gb=9 + number,
        disk_avail_gb=4 + 15 * number,
    )


SERVERS = [
    server("laptop", "red", ["CPU load is 91%", "4.1 GB of disk is free"], 91, 9, 4.1),
    server("gpu-1", "yellow", ["No report for over 5 minutes"], 12, 28, 310, seen=2_400),
    *(server(f"build-{n:02}", "green", [], 7 * n % 50, 20, 200 + n) for n in range(1, 25)),
]
AUDIT = [
    ("admin", "member_role_changed", "mei from member to admin"),
    (None, "login_failed", "root"),
    ("mei", "network_joined", "member"),
    ("admin", "token_created", "nightly build"),
]

LIMIT = Pause(
    id="limit", cause="limit", detail="You've hit your 5-hour limit.", resets_at=ago(-9_000)
)
PAUSED = {
    "nodes": [
        node("coder", "claude-code-cli", "paused", queued=1, pause=LIMIT),
        node("reviewer", "claude-code-cli", "paused", pause=LIMIT),
        node("tester", "command", "paused", pause=Pause(id="brake", cause="operator")),
    ],
    "tasks": [task("7f3a91c2", "coder", "Fix it", "queued", 20, reason="usage_limit"), *TASKS[2:4]],
}


def schedule(id, to, text, **fields):
    made = {"creator": "admin", "created_at": ago(90_000), "next_at": ago(-3_600)}
    return Schedule(**made, **fields, id=id, node=to, node_id=to, title=text, text=text)


SCHEDULES = [
    schedule(
        "3f2a90bc",
        "digest",
        "Summarize yesterday's commits",
        cron="30 11 * * *",
        zone="Europe/Berlin",
        last_at=ago(82_800),
        last_outcome="skipped",
        last_detail="Its last task is still open.",
    ),
    schedule("81d0c4e5", "tester", "Run the slow tests", every=21_600, last_task_state="completed"),
]
_ADDRESS = "agent://k5xq7m2hd4vw3bnr6ty2zc4fje.relay.example.com"
GATEWAY_OFF = GatewayStatus(
    **dict.fromkeys(("problem", "port", "address", "direct_address", "relay", "device")),
    **dict.fromkeys(("pairing", "pairing_locked_until")),
    **dict.fromkeys(("on", "relay_connected", "allow_plain"), False),
    access="private",
    host="127.0.0.1",
    connections=0,
    clients=[],
)
GATEWAY = GATEWAY_OFF.model_copy(
    update={
        "on": True,
        "port": 8686,
        "address": _ADDRESS,
        "connections": 1,
        "relay": "relay.example.com",
        "relay_connected": True,
        "pairing": PairingCode(code="K7QM2X", expires_at=ago(-240)),
        "device": Device(id="device-1", name="phone", bound_at=ago(90_000)),
        "clients": [
            AuthorizedClient(
                id="client-5c1e",
                name="ada",
                agents=["coder"],
                aids=[AID],
                methods=[],
                sys=False,
                created_at=ago(600),
                expires_at=ago(-2_000_000),
            )
        ],
    }
)
