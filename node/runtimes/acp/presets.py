"""Launch presets for the ACP agents Gemini CLI and Grok Build."""

import contextlib
from collections.abc import Collection, Mapping

from node.config.models import HUB_SERVER
from node.runtimes.acp.agent import AcpAgent
from node.runtimes.acp.runtime import Acp


class _Gemini(AcpAgent):
    login = "run `gemini` in a terminal and log in, or check GEMINI_API_KEY"
    model_at_launch = True

    def launch(self, resources: contextlib.AsyncExitStack) -> tuple[list[str], Mapping[str, str]]:
        config = self.config
        program, *extra = config.command
        flags = ["--acp", "--approval-mode=default"]
        if config.model:
            flags.append(f"--model={config.model}")
        if not config.my_setup:
            flags.append("--extensions=none")
            flags += [f"--allowed-mcp-server-names={n}" for n in (HUB_SERVER, *config.mcp_servers)]
        return [program, *flags, *extra], self.turn.env


class _Grok(AcpAgent):
    login = "run `grok login` in a terminal, or check XAI_API_KEY"
    asking_mode = "ask"
    model_at_launch = True

    def launch(self, resources: contextlib.AsyncExitStack) -> tuple[list[str], Mapping[str, str]]:
        program, *extra = self.config.command
        model = {"GROK_DEFAULT_MODEL": self.config.model} if self.config.model else {}
        env = {"GROK_DISABLE_AUTOUPDATER": "1", **self.turn.env, **model}
        return [program, "agent", *extra, "stdio"], env

    def login_method(self, offered: Collection[str]) -> str | None:
        if "xai.api_key" in offered and self.turn.env.get("XAI_API_KEY"):
            return "xai.api_key"
        return "cached_token" if "cached_token" in offered else None


class Gemini(Acp):
    agent_type = _Gemini


class Grok(Acp):
    agent_type = _Grok
