"""What the source takes from other packages: each is declared, and each private name is there."""

import ast
import inspect
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from a2a.server.routes import jsonrpc_dispatcher
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from anet_tui.daemon.http_connection import HttpConnection
from hub.api.a2a import rpc

ROOT = Path(__file__).parents[1]


def normal(name):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", name)[0]).lower()


def imported(packages):
    """The top-level name of each module that the packages import."""
    names = set()
    for file in (file for package in packages for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module.partition(".")[0])
    return names


def test_every_imported_package_is_declared():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    ours = config["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    extras = config["project"]["optional-dependencies"]
    for_users = [line for name in extras.keys() - {"test", "lint"} for line in extras[name]]
    declared = {normal(line) for line in [*config["project"]["dependencies"], *for_users]}
    foreign = imported(ours) - {*ours, *sys.stdlib_module_names, "_typeshed"}
    providers = packages_distributions()
    assert "textual" in foreign
    assert {name for name in foreign if not declared & set(map(normal, providers[name]))} == set()


def test_a2a_sdk_still_calls_the_private_method_that_we_override():
    base = jsonrpc_dispatcher.JsonRpcDispatcher
    (name,) = (name for name in vars(rpc._Dispatcher) if re.match("_[a-z]", name))
    ours, theirs = (inspect.signature(getattr(kind, name)) for kind in (rpc._Dispatcher, base))
    assert list(ours.parameters) == list(theirs.parameters)
    assert f"self.{name}(" in inspect.getsource(base)


def test_a2a_sdk_still_logs_its_own_faults_as_our_filter_expects():
    assert jsonrpc_dispatcher.logger.filters
    assert re.search(r"logger\.exception\(\s*.Unhandled", inspect.getsource(jsonrpc_dispatcher))


def test_uvicorn_still_has_each_method_that_we_override_or_call():
    overridden = {name for name, value in vars(HttpConnection).items() if callable(value)}
    assert overridden | {"_unset_keepalive_if_required"} <= set(dir(HttpToolsProtocol))
