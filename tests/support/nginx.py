"""A real nginx on loopback, with the configuration that the docs give."""

import contextlib
import os
import re
import shutil
import socket
import subprocess

import pytest

from tests.support.docs import DOCS
from tests.support.waiting import eventually

_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def require_nginx():
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("nginx is not installed, so its configuration was not run")
    return program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.asynccontextmanager
async def balancer(folder, port, hubs):
    """`folder` holds hub.crt and hub.key, and `hubs` are two URLs."""
    (site,) = re.findall(r"```nginx\n(.*?)```", (DOCS / "deploy.md").read_text(), re.DOTALL)
    for written, ours in {
        "10.0.0.11:9200": hubs[0].removeprefix("http://"),
        "10.0.0.12:9200": hubs[1].removeprefix("http://"),
        "listen 443": f"listen 127.0.0.1:{port}",
        "/var/log/nginx/": "",
    }.items():
        assert site.count(written) == 1
        site = site.replace(written, ours)
    paths = " ".join(f"{name}_temp_path {name};" for name in _TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}}\n"
        f"http {{ access_log off; {paths}\n{site} }}"
    )
    command = [require_nginx(), "-p", folder, "-c", folder / "nginx.conf", "-e", "error.log"]

    def listens():
        assert nginx.poll() is None, (folder / "error.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as nginx:
        try:
            await eventually(listens)
            yield
        finally:
            nginx.terminate()
