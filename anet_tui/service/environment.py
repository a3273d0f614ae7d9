"""Chooses the shell variables to copy into a service file, leaving out secrets."""

import contextlib
import os

from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder
from node.config.models import EnvRef
from node.home import Home
from node.runtimes.catalog import runtime_info

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_KEPT = frozenset(
    {
        *("LANG", "LANGUAGE", "TZ", "SHELL", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
        *("NODE_EXTRA_CA_CERTS", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
        *_PROXIES,
        *map(str.lower, _PROXIES),
    }
)


def service_environment(home: Home) -> dict[str, str]:
    # A relative entry would mean an agent's working directory.
    folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
    kept = {"ANET_HOME": str(home.path), "PATH": os.pathsep.join(folders)} | {
        name: value
        for name, value in sorted(os.environ.items())
        if (name in _KEPT or name.startswith("LC_")) and not _is_proxy_login(name, value)
    }
    for name, value in kept.items():
        if not value.isprintable():
            raise AnetError(
                Reason.BAD_CONFIG, f"{name} holds a character that is not plain text; correct it."
            )
    return kept


def left_behind(home: Home) -> list[str]:
    """The variables that a daemon started from this shell would use, and the service lacks."""
    wanted = {name for name, value in os.environ.items() if _is_proxy_login(name, value)}
    for folder in NodeFolder.all_in(home):
        with contextlib.suppress(AnetError):
            config = folder.config()
            wanted |= {*runtime_info(config.runtime).login_variables}
            references = {v.variable for v in config.env.values() if isinstance(v, EnvRef)}
            wanted |= references - folder.secrets().keys()
    return sorted((wanted & os.environ.keys()) - service_environment(home).keys())


def _is_proxy_login(name: str, value: str) -> bool:
    return name.upper() in _PROXIES and "@" in value
