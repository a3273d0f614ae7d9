"""Build an agent's environment from an allow-list, so that no secret leaks by default."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from node.config.models import NodeConfig
from node.runtimes.catalog import runtime_info

ANTHROPIC_ENDPOINT = "ANTHROPIC_BASE_URL"
ANTHROPIC_CREDENTIALS = frozenset(
    {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}
)

_BASICS = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
)
_COMMON = frozenset({*_BASICS, *_PROXIES, *map(str.lower, _PROXIES), *_CERTIFICATES})
_NEVER = ("ANET_TOKEN", "ANET_DATABASE_URL", "TELEGRAM_BOT_TOKEN")


def agent_environment(config: NodeConfig) -> dict[str, str]:
    allowed = _COMMON.union(runtime_info(config.runtime).login_variables)
    # The daemon's login must neither go to a node's own endpoint nor outrank the node's own key.
    if has_own_login(config):
        allowed -= ANTHROPIC_CREDENTIALS
    if config.my_setup:
        allowed |= {"SSH_AUTH_SOCK"}
    inherited = {
        name: os.environ[name] for name in os.environ if name in allowed or name.startswith("LC_")
    }
    return inherited | {
        name: value for name, value in config.variables.items() if name not in _NEVER
    }


def has_own_login(config: NodeConfig) -> bool:
    """Whether a Claude node names its own vendor, endpoint or key."""
    names = {ANTHROPIC_ENDPOINT, *ANTHROPIC_CREDENTIALS}
    return bool(config.provider or config.variables.keys() & names)


def without_proxy_for(url: str, env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` with loopback and the host of `url` exempt from any proxy."""
    listed = f"{env.get('no_proxy', '')},{env.get('NO_PROXY', '')}".replace(" ", "").split(",")
    hosts = dict.fromkeys([*listed, "localhost", "127.0.0.1", "::1", urlsplit(url).hostname])
    exempt = "*" if "*" in hosts else ",".join(filter(None, hosts))
    return {**env, "no_proxy": exempt, "NO_PROXY": exempt}
