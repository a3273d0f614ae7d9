"""Which nodes share a login, and so its usage limits and its expiry."""

import hashlib
import json

from node.config import NodeConfig
from node.runtimes.catalog import runtime_info
from node.runtimes.environment import agent_environment


def login_of(config: NodeConfig) -> str:
    """The same for nodes that would reach one provider as one account."""
    info, env = runtime_info(config.runtime), agent_environment(config)
    named = {*info.login_variables, "HOME", *(name for name in env if name.endswith("_KEY"))}
    login = {name: env[name] for name in sorted(named) if env.get(name)}
    if any(name.endswith(("_KEY", "_TOKEN")) for name in login.keys() & info.login_variables):
        # With a key of its own, it does not matter where it keeps its files.
        login = {k: v for k, v in login.items() if not k.endswith(("HOME", "_DIR"))}
    program = "claude" if info.takes_provider else config.runtime
    vendor = (config.model or "").partition("/")[0] if config.runtime == "opencode" else None
    agent = config.command if info.needs_command else None
    parts = [program, agent, vendor, config.provider, config.url, login]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
