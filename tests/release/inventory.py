"""All that an installation shows of itself, and what is missing from that later."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

# What lies in the home. What lies in the hub is read over HTTP, which is quicker.
_COMMANDS = [
    "id ls",
    "--id buyer identity status",
    "--id buyer audit",
    "--id seller audit",
    "--id shell audit",
    "--id buyer payments",
    "skill ls seller",
    "channel show",
    "channel log 11",
    "channel log 22",
    "auths",
    "gateway status",
]
_ROUTES = [
    "/v1/whoami",
    "/v1/nodes",
    "/v1/tasks",
    "/v1/messages",
    "/v1/schedules",
    "/v1/rules",
    "/v1/usage",
    "/v1/directory",
    "/v1/ledger?node=buyer",
    "/v1/ledger?node=seller",
    "/api/users",
    "/api/networks",
    "/api/networks/{network_id}/members",
    "/api/auth/tokens",
    "/api/audit-log",
]
_PASSING = re.compile(
    r"""last_seen_at | last_used_at | active_at | node_unreachable | health | unread | unsent
    | spent_today | ledger.*\.(balance|held) | audit-log\.count
    | nodes\.(status|queued|held|pause)
    | card\.(signatures|version|.*params\.seq)""",
    re.VERBOSE,
)
"""What time, a restart, or the work that was still open changes."""


def inventory(installation):
    main = installation.main
    routes = [route.format(**main.config) for route in _ROUTES]
    routes += [f"/v1/tasks/{task_id}" for task_id in installation.tasks.values()]
    with ThreadPoolExecutor(2) as pool:
        shown = pool.map(lambda command: main.json(*command.split()), _COMMANDS)
        found = dict(zip(_COMMANDS, shown, strict=True))
    found |= {route: main.get(route) for route in routes}
    home = main.home.path  # A restore goes into a folder of another name.
    return json.loads(json.dumps(found).replace(str(home), str(home.with_name("home"))))


def missing(old, new, place=""):
    """Each fact of `old` that `new` lacks. It may have further keys and items."""
    if _PASSING.search(place):
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            fact
            for key in old
            for fact in missing(old[key], new.get(key, "nothing"), f"{place}.{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and new:
        nearest = (min((missing(item, other, place) for other in new), key=len) for item in old)
        return [fact for facts in nearest for fact in facts]
    return [] if old == new else [f"{place}: was {old!r}, is {new!r}"]
