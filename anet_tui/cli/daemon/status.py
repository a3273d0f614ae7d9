"""`anet status`. Prompts and status bars call it often, so it loads almost nothing."""

from anet_tui.cli.support.output import AsJson, print_json, print_table, print_text
from anet_tui.formatting.values import STATUS_GLYPHS
from hub.protocol.errors import AnetError, Reason
from node.control.status import DaemonProblem, LocalNode, daemon_status, remarks_on
from node.home import Home


def status(as_json: AsJson = False) -> None:
    """Show the daemon and this machine's nodes. Exits 1 if no daemon runs."""
    try:
        daemon = daemon_status(Home.from_environment())
    except AnetError as error:
        if as_json and error.reason is Reason.DAEMON_NOT_RUNNING:
            print_json({"hub": None, "pid": None, "nodes": []})
        raise
    if as_json:
        return print_json(daemon)
    print_text(f"anet {daemon['version']}, pid {daemon['pid']}, hub {daemon['hub']}")
    if database := daemon.get("database"):
        print_text(f"database {database['url']}{'' if database['reachable'] else ', UNREACHABLE'}")
    if daemon["nodes"]:
        _print_nodes(daemon["nodes"], daemon.get("problems", []))
    else:
        print_text("No nodes here yet; add one with `anet node create`.")
    for problem in daemon.get("problems", []):  # Last, where a long table cannot hide them.
        print_text(f"PROBLEM: {problem['message']}")
    return None


def _print_nodes(nodes: list[LocalNode], problems: list[DaemonProblem]) -> None:
    print_table(
        ["NODE", "STATUS", "RUNTIME"],
        (
            [node["alias"], f"{STATUS_GLYPHS[node['status']]} {node['status']}", node["runtime"]]
            for node in nodes
        ),
    )
    said_once = {problem["message"] for problem in problems}
    for node in nodes:
        for remark in remarks_on({**node, "detail": None} if node["detail"] in said_once else node):
            print_text(remark)
    for notice in filter(None, dict.fromkeys(node.get("notice") for node in nodes)):
        print_text(notice)
