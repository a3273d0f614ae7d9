"""A network with something of every kind in it, and a well-formed call of each route and tool."""

import json
import re
from dataclasses import dataclass, field
from types import SimpleNamespace
from urllib.parse import urlencode

from hub.client.http import segment
from hub.protocol.accounts.models import NewToken
from node.identity.key import Identity
from tests.hub.wire import Wire, rpc
from tests.support.hub import PASSWORD, send

SECRET = "plantedsecret"

# `alice` is a member who sent the tasks and owns the nodes. `node` is the one that they went to,
# and `sibling` another of hers. `confined` is the owner's token for this network alone.
OWNERS = {"owner", "confined"}
ADMINS = OWNERS | {"admin"}
WRITERS = ADMINS | {"alice", "member"}
PEOPLE = WRITERS | {"viewer"}
NODES = {"node", "sibling"}
INSIDERS = PEOPLE | NODES
OUTSIDERS = {"stranger", "hub_admin"}
ACCOUNTS = PEOPLE - {"confined"} | OUTSIDERS
ANY_PERSON = PEOPLE | OUTSIDERS
EVERYONE = INSIDERS | OUTSIDERS | {"nobody"}
MANAGERS = ADMINS | {"alice"}
READERS = MANAGERS | {"node"}


@dataclass
class Call:
    let_in: set[str]
    given: dict = field(default_factory=dict)
    """Goes into the path, and otherwise into the query or the body."""
    status: int | None = None
    """What those who are let in get, where that is no success."""


async def build(hub):
    s = SimpleNamespace()
    owner = await hub.user("owner")
    s.network = (await owner.whoami()).network_id
    s.actors = {"owner": Wire.of(owner), "hub_admin": Wire.of(hub.admin)}
    s.actors |= {"nobody": Wire(hub.http, ""), "stranger": Wire.of(await hub.user("stranger"))}
    _, confined = await owner.accounts.create_token(NewToken(network_id=s.network))
    s.actors["confined"] = Wire(hub.http, confined)
    home, invite = s.actors["owner"], f"/api/networks/{s.network}/invite"
    roles = {"admin": "admin", "alice": "member", "member": "member", "viewer": "viewer"}
    for name, role in (roles | {"extra": "member"}).items():
        code = (await home.post(invite, role=role))["invite_code"]
        made = await home.post(
            "/api/auth/register", username=f"the-{name}", password=PASSWORD, invite_code=code
        )
        s.actors[name], s.extra = Wire(hub.http, made["token"]), made["user"]["user_id"]
    del s.actors["extra"]
    s.stranger = (await s.actors["stranger"].get("/api/auth/me"))["user"]["user_id"]
    s.code = (await home.post(invite))["invite_code"]
    s.invite = (await home.get(invite + "s"))["invites"][0]["invite_id"]
    s.machine_code = (await home.post(invite, machine=True))["invite_code"]
    await _add_work(hub, s, s.actors["alice"])
    return s


async def _add_work(hub, s, alice):
    s.token = (await alice.post("/api/auth/tokens"))["token_id"]
    node = s.actors["node"] = await alice.worker("w", host={"hostname": "box"})
    s.actors["sibling"] = await alice.worker("sibling")
    s.managed = (await hub.node("managed", hub.client(alice.token))).identity
    s.file = await hub.client(alice.token).attach(SECRET, SECRET.encode())
    s.with_file = (await send(hub.client(alice.token), "w", SECRET, files=[s.file])).id
    here = {"network_id": s.network}
    for name in ("queued", "running", "replied", "failed", "reported"):
        text = f"{SECRET} {name}"
        setattr(s, name, await alice.send("w", text, context=SECRET, meta=[SECRET], **here))
    yearly = {"to": "w", "text": SECRET, "every": 365 * 86_400}
    s.schedule = (await alice.post("/v1/schedules", **yearly))["id"]
    s.held = await s.actors["admin"].send("w", SECRET, **here)
    claim = {"attempt": {"task_id": s.running, "number": 1}, "key": "k"}
    await node.expect(204, "POST", "/v1/node/start", claim)
    for name in ("ruled", "waiting"):
        use = {"tool": "Bash", "kind": "command", "subjects": [f"{SECRET} {name}"]}
        s.question = {"id": name, "attempt": claim["attempt"], "use": use}
        await node.post("/v1/node/questions", **s.question)
    ruled, s.approval = (approval["id"] for approval in await alice.get("/v1/approvals"))
    await alice.expect(204, "POST", f"/v1/approvals/{ruled}", {"allowed": True, "scope": "always"})
    s.rule = (await alice.get("/v1/rules"))[0]["id"]
    for status in ("replied", "failed"):
        await node.ok("send_reply", in_reply_to=getattr(s, status), text=SECRET, status=status)
    await node.ok(
        "report_completion", alias="w", task=s.reported, result=SECRET, artifacts=[SECRET]
    )
    await node.report("blocked", task=SECRET, output=SECRET)
    s.message = (await alice.ok("send_message", alias="w", message=SECRET, **here))["message_id"]
    names = {"old_alias": "w", "new_alias": "v"}
    s.rename = (await alice.post("/api/node-rename/prepare", **names, **here))["txn_id"]
    async with alice.stream("/v1/events") as frames:
        s.first_event = (await frames.raw()).split()[1].partition("-")[0] + "-0"


def routes(s):
    network, members = "/api/networks/{network_id}", "/api/networks/{network_id}/members"
    task, hello = "/v1/tasks/{task_id}", {"to": "w", "text": "hello"}
    queued, replied = {"task_id": s.queued}, {"task_id": s.replied}
    approval = {"approval_id": s.approval}
    registration = Identity.generate()[0].registration("new", s.network).model_dump()
    profile = {"key_log": registration["key_log"], "card": {}, "published": True, "gatekeeping": {}}
    return {
        "GET /health": Call(EVERYONE),
        "GET /metrics": Call({"hub_admin"}),
        "GET /api/server-logs": Call({"hub_admin"}),
        "POST /v1/prune": Call({"hub_admin"}, {"older_than": 86_400}),
        "GET /v1/prune": Call(ANY_PERSON),
        "POST /v1/prune/fates": Call(PEOPLE, {"older_than": 86_400, "task_ids": [s.queued]}),
        "GET /v1/account": Call(ANY_PERSON),
        "GET /v1/accounts": Call({"hub_admin"}),
        "PUT /v1/default-quota": Call({"hub_admin"}, {"quota": 2**30}),
        "PUT /v1/accounts/{user}/quota": Call({"hub_admin"}, {"user": s.extra, "quota": 2**30}),
        "POST /v1/accounts/{user}/disable": Call({"hub_admin"}, {"user": s.extra}),
        "POST /v1/accounts/{user}/enable": Call({"hub_admin"}, {"user": s.extra}),
        "POST /v1/accounts/{user}/aids": Call(
            {"hub_admin"}, {"user": s.extra, "aid": s.managed.aid}, 409
        ),
        "DELETE /v1/accounts/{user}": Call({"hub_admin"}, {"user": s.extra}),
        "GET /v1/uploads/check": Call(WRITERS | NODES, {"to": "w"}),
        "POST /v1/uploads/clear": Call(INSIDERS, {"cids": None}),
        "GET /api/users": Call({"hub_admin"}),
        "POST /api/auth/register": Call(EVERYONE, {"username": "new", "password": PASSWORD}),
        "POST /api/auth/login": Call(EVERYONE, {"username": "the-extra", "password": PASSWORD}),
        "POST /api/auth/machine": Call(EVERYONE, {"invite_code": s.machine_code, "machine": "m"}),
        "POST /api/auth/logout": Call(ANY_PERSON),
        "GET /api/auth/me": Call(ANY_PERSON),
        "PUT /api/auth/me": Call(ACCOUNTS, {"email": "a@b.example"}),
        "POST /api/auth/password": Call(ACCOUNTS, {"old_password": "x", "new_password": "x"}, 400),
        "POST /api/auth/node-token": Call(WRITERS, {"node_name": "new"}),
        "GET /api/auth/tokens": Call(ACCOUNTS),
        "POST /api/auth/tokens": Call(ACCOUNTS, {"network_id": None}),
        "DELETE /api/auth/tokens/{token_id}": Call({"alice"}, {"token_id": s.token}),
        "POST /api/auth/send-token": Call(WRITERS - {"confined"}, {"name": "ci", "node": "w"}),
        "GET /api/networks": Call(ANY_PERSON),
        "POST /api/networks": Call(ACCOUNTS, {"name": "new"}),
        "POST /api/networks/join": Call(ACCOUNTS, {"invite_code": "inv_unknown"}, 400),
        f"GET {network}": Call(PEOPLE),
        f"PUT {network}": Call(OWNERS, {"name": "new"}),
        f"DELETE {network}": Call(OWNERS, status=400),
        f"GET {members}": Call(ADMINS),
        f"POST {members}": Call(ADMINS, {"user_id": s.stranger}),
        f"PUT {members}/{{user_id}}": Call(OWNERS, {"user_id": s.extra, "role": "admin"}),
        f"DELETE {members}/{{user_id}}": Call(ADMINS, {"user_id": s.extra}),
        f"POST {network}/invite": Call(ADMINS),
        f"GET {network}/invites": Call(PEOPLE),
        f"DELETE {network}/invites/{{invite_id}}": Call(ADMINS, {"invite_id": s.invite}),
        "GET /api/audit-log": Call(PEOPLE),
        "POST /api/task": Call(WRITERS | NODES, {"alias": "w", "task": "hello"}),
        "POST /api/broadcast": Call(WRITERS | NODES, {"message": "hello"}),
        "GET /api/tasks": Call(INSIDERS),
        "GET /api/task/{task_id}": Call(PEOPLE | {"node"}, replied),
        "GET /api/tasks/{task_id}": Call(PEOPLE | {"node"}, {"task_id": s.failed}),
        "GET /api/task_events": Call(INSIDERS),
        "GET /api/messages": Call(INSIDERS),
        "GET /api/completions": Call(INSIDERS),
        "GET /api/status": Call(INSIDERS),
        "GET /api/stats": Call(INSIDERS),
        "GET /api/nodes": Call(INSIDERS),
        "DELETE /api/nodes/{ref}": Call(MANAGERS, {"ref": "w"}),
        "POST /api/node-rename/prepare": Call(MANAGERS, {"old_alias": "w", "new_alias": "u"}),
        "POST /api/node-rename/commit": Call(MANAGERS, {"txn_id": s.rename}),
        "POST /api/node-rename/abort": Call(MANAGERS, {"txn_id": s.rename}),
        "GET /api/servers": Call(PEOPLE),
        "GET /api/server/{host}/health": Call(PEOPLE, {"host": "box"}),
        "GET /api/server/{host}/agents": Call(PEOPLE, {"host": "box"}),
        "GET /v1/whoami": Call(PEOPLE),
        "POST /v1/tasks": Call(WRITERS | NODES, hello),
        "POST /v1/broadcasts": Call(WRITERS | NODES, hello),
        "GET /v1/tasks": Call(INSIDERS),
        "GET /v1/tasks/count": Call(INSIDERS, {"move": "cancel"}),
        "POST /v1/tasks/cancel": Call(WRITERS | NODES, {"node": "w"}),
        "POST /v1/tasks/retry": Call(WRITERS | NODES, {"node": "w"}),
        f"GET {task}": Call(PEOPLE | {"node"}, {"task_id": s.failed}),
        f"GET {task}/wait": Call(PEOPLE | {"node"}, {"task_id": s.failed}),
        f"GET {task}/result": Call(PEOPLE | {"node"}, {"task_id": s.failed}),
        f"GET {task}/output": Call(READERS, queued),
        f"POST {task}/cancel": Call(READERS, queued),
        f"POST {task}/retry": Call(READERS, {"task_id": s.failed}),
        f"POST {task}/continue": Call(READERS, queued, 409),
        f"POST {task}/interrupt": Call(READERS, queued),
        f"POST {task}/reassign": Call(READERS, queued | {"to": "sibling"}),
        f"POST {task}/approve": Call({"alice"}, {"task_id": s.held}),
        f"POST {task}/reject": Call({"alice"}, {"task_id": s.held, "why": "no"}),
        "POST /v1/schedules": Call(WRITERS, hello | {"every": 86_400}),
        "GET /v1/schedules": Call(PEOPLE),
        "GET /v1/schedules/{schedule_id}": Call(PEOPLE, {"schedule_id": s.schedule}),
        "DELETE /v1/schedules/{schedule_id}": Call(MANAGERS, {"schedule_id": s.schedule}),
        "POST /v1/messages": Call(WRITERS | NODES, hello),
        "GET /v1/messages": Call(INSIDERS),
        "GET /v1/messages/{message_id}": Call(PEOPLE | {"node"}, {"message_id": s.message}),
        "GET /v1/nodes": Call(INSIDERS),
        "GET /v1/nodes/find": Call(INSIDERS, {"node": "w"}),
        "POST /v1/nodes": Call(WRITERS, registration),
        "DELETE /v1/nodes": Call(MANAGERS, {"node": "w"}),
        "POST /v1/nodes/control": Call({"alice"}, {"node": "managed", "action": "stop"}, 409),
        "POST /v1/nodes/pause": Call({"alice"}, {"node": "managed"}),
        "POST /v1/nodes/resume": Call({"alice"}, {"node": "managed"}),
        "GET /v1/nodes/logs": Call({"alice"}, {"node": "managed"}, 409),
        "GET /v1/servers": Call(PEOPLE),
        "POST /v1/servers": Call(WRITERS, {"host": {"hostname": "new"}}),
        "GET /v1/servers/health": Call(PEOPLE, {"server": "box"}),
        "PUT /v1/node/presence": Call(NODES, {"status": "idle"}),
        "GET /v1/node/inbox": Call(NODES),
        "POST /v1/node/start": Call({"node"}, {"attempt": queued | {"number": 1}, "key": "k"}),
        "POST /v1/node/finish": Call(
            {"node"}, {"attempt": {"task_id": s.running, "number": 1}, "result": "r"}
        ),
        "POST /v1/node/messages/{message_id}/ack": Call({"node"}, {"message_id": s.message}),
        "POST /v1/node/answers/{request_id}": Call(NODES, {"request_id": "r"}),
        "POST /v1/node/questions": Call({"node"}, s.question),
        "PUT /v1/node/spending": Call({"node"}, {"attempt": s.question["attempt"], "usage": {}}),
        "GET /v1/approvals": Call(PEOPLE),
        "GET /v1/approvals/{approval_id}": Call({"alice"}, approval),
        "POST /v1/approvals/{approval_id}": Call({"alice"}, approval | {"allowed": True}),
        "GET /v1/rules": Call(PEOPLE),
        "DELETE /v1/rules/{rule_id}": Call({"alice"}, {"rule_id": s.rule}),
        "GET /v1/usage": Call(PEOPLE),
        "GET /v1/activity": Call(PEOPLE),
        "GET /v1/search": Call(PEOPLE, {"words": SECRET}),
        f"POST {task}/remarks": Call({"alice"}, queued | {"text": "t", "message_id": "m"}, 409),
        f"GET {task}/files/{{cid}}": Call(READERS, {"task_id": s.with_file, "cid": s.file.cid}),
        "POST /v1/files": Call(WRITERS | NODES),
        "POST /v1/node/reply": Call(
            {"node"}, queued | {"state": "failed", "text": "", "version": 1}
        ),
        "PUT /v1/node/profile": Call(NODES, profile, 400),
        "POST /v1/nodes/inbound": Call({"alice"}, {"node": "managed"}, 409),
        "GET /v1/directory": Call(INSIDERS),
        "GET /v1/directory/entry": Call(INSIDERS, {"node": "managed"}),
        "GET /v1/directory/keys": Call(INSIDERS | OUTSIDERS, {"aid": s.managed.aid}),
        "GET /v1/ledger": Call({"alice"}, {"node": "managed"}),
        "POST /v1/ledger/grants": Call(set(), {"node": "managed", "amount": 1, "reference": "r"}),
        "POST /v1/ledger/redemptions": Call(set(), {"jws": "x"}),
        f"POST {task}/payment": Call(set(), queued | {"jws": "x"}),
        f"POST {task}/defer": Call(set(), queued),
        # Last, because a node goes offline a moment after its stream has closed.
        "GET /v1/events": Call(PEOPLE, {"after": s.first_event}),
        "GET /v1/node/signals": Call(NODES),
        "GET /events/{alias}": Call({"alice", "node"}, {"alias": "w"}),
    }


def tools(s):
    w, queued, as_node = {"alias": "w"}, {"task_id": s.queued}, {"alice", "node"}
    return {
        "report_status": Call({"node"}, w | {"resume_id": "run-1", "status": "idle"}),
        "report_completion": Call(as_node, w | {"task": s.queued, "result": "r"}),
        "get_inbox": Call(as_node, w),
        "ack_inbox": Call(as_node, w | {"message_id": s.queued}),
        "send_ack": Call(as_node, queued),
        "send_reply": Call(as_node, {"in_reply_to": s.queued, "text": "r"}),
        "send_task": Call(WRITERS | NODES, w | {"task": "hello"}),
        "send_message": Call(WRITERS | NODES, w | {"message": "hello"}),
        "broadcast": Call(WRITERS | NODES, {"message": "hello"}),
        "retry_task": Call(READERS, {"task_id": s.failed}),
        "cancel_task": Call(READERS, queued),
        "reassign_task": Call(READERS, queued | {"new_alias": "sibling"}),
        "get_task": Call(PEOPLE | {"node"}, {"task_id": s.replied}),
        "list_tasks": Call(INSIDERS),
        "get_all_status": Call(INSIDERS),
        "get_session_status": Call(INSIDERS, w),
        "get_completions": Call(INSIDERS),
    }


def request_for(wire, name, given, network=None):
    """`name` is a tool, or a method and a path. The network is named in every way that exists."""
    given = ({"network_id": network} if network else {}) | given
    headers = wire.headers | ({"Anet-Network": network} if network else {})
    if " " not in name:
        body = rpc("tools/call", name=name, arguments=given)
        return wire.http.build_request("POST", "/mcp", content=json.dumps(body), headers=headers)
    method, path = name.split()
    path = re.sub("{(.*?)}", lambda part: segment(str(given.get(part[1]))), path)
    if method in ("GET", "DELETE"):
        query = urlencode(given, errors="surrogatepass")
        return wire.http.build_request(method, f"{path}?{query}", headers=headers)
    return wire.http.build_request(method, path, content=json.dumps(given), headers=headers)
