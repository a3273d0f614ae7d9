"""The catalog of runtimes, which describes them without importing them."""

import functools
import pkgutil
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from hub.protocol.errors import AnetError, Reason

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from node.config.models import NodeConfig
    from node.runtimes.base import Runtime


@dataclass(frozen=True)
class RuntimeInfo:
    name: str
    summary: str
    factory: str
    """`module:Class`, called with the node's config. It raises `AnetError` on a bad one."""
    program: str | None = None
    """What it runs when the node names no command."""
    package: str | None = None
    """The optional Python package that it imports."""
    install_hint: str | None = None
    needs_command: bool = False
    needs_model: bool = False
    needs_url: bool = False
    default_url: str | None = None
    markdown: bool = True
    """Whether a model writes its results, which are then Markdown rather than plain text."""
    has_tools: bool = False
    """Whether it honours the settings for permissions, MCP servers and `my_setup`."""
    takes_provider: bool = False
    reports_no_cost: bool = False
    only_answers: bool = False
    """Whether a task can make it do nothing but answer, so that a stranger's needs no approval."""
    by_hand: bool = False
    starts_early: bool = False
    """Whether a turn may begin before its task is claimed. It must then await `Turn.claimed`."""
    login_variables: tuple[str, ...] = ()
    """What its agent inherits from the daemon's environment beyond the common allow-list."""
    fault: str | None = None
    """Why another package's runtime cannot be used."""

    @property
    def runs_program(self) -> bool:
        return self.needs_command or self.program is not None

    @property
    def missing(self) -> str | None:
        """Why the runtime cannot be used on this machine, or None if it can."""
        if self.program and not shutil.which(self.program):
            return f"{self.program} is not on PATH"
        if self.package and not find_spec(self.package):
            return f"{self.package} is not installed"
        return self.fault

    def load(self, config: "NodeConfig") -> "Runtime":
        runtime: Runtime = pkgutil.resolve_name(self.factory)(config)
        return runtime


def install_extra(extra: str) -> str:
    """Return the instructions for installing one of anet's extras."""
    return (
        f"in anet's clone run `.venv/bin/pip install -e '.[{extra}]'` "
        f"(or `uv tool install '.[{extra}]'`, if that is how you installed anet)"
    )


_CLAUDE_LOGIN = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CONFIG_DIR",
)
_BUILT_IN = {
    info.name: info
    for info in (
        RuntimeInfo(
            "claude-code-cli",
            "Claude Code, with your own Claude login",
            "node.runtimes.claude.cli:ClaudeCli",
            program="claude",
            install_hint="install it with `npm install -g @anthropic-ai/claude-code`",
            has_tools=True,
            takes_provider=True,
            login_variables=_CLAUDE_LOGIN,
        ),
        RuntimeInfo(
            "claude-agent-sdk",
            "Claude Code through Anthropic's SDK, which brings its own `claude`",
            "node.runtimes.claude.sdk:ClaudeSdk",
            package="claude_agent_sdk",
            has_tools=True,
            takes_provider=True,
            login_variables=_CLAUDE_LOGIN,
        ),
        RuntimeInfo(
            "codex-sdk",
            "Codex, with your own Codex login",
            "node.runtimes.codex.runtime:Codex",
            program="codex",
            install_hint="install it with `npm install -g @openai/codex`",
            has_tools=True,
            reports_no_cost=True,
            starts_early=True,
            login_variables=("CODEX_API_KEY", "CODEX_HOME"),
        ),
        RuntimeInfo(
            "opencode",
            "opencode, with your own providers",
            "node.runtimes.acp.opencode:Opencode",
            program="opencode",
            install_hint="install it with `npm install -g opencode-ai`",
            has_tools=True,
            login_variables=("OPENCODE_API_KEY", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
        ),
        RuntimeInfo(
            "gemini",
            "Gemini CLI, with your own Google login",
            "node.runtimes.acp.presets:Gemini",
            program="gemini",
            install_hint="install it with `npm install -g @google/gemini-cli`",
            has_tools=True,
            login_variables=(
                "GEMINI_API_KEY",
                "GOOGLE_API_KEY",
                "GOOGLE_CLOUD_LOCATION",
                "GOOGLE_CLOUD_PROJECT",
            ),
        ),
        RuntimeInfo(
            "grok-build-acp",
            "Grok Build, with your own xAI login",
            "node.runtimes.acp.presets:Grok",
            program="grok",
            install_hint="install it with `curl -fsSL https://x.ai/cli/install.sh | bash`",
            has_tools=True,
            login_variables=("GROK_HOME", "XAI_API_KEY"),
        ),
        RuntimeInfo(
            "acp",
            "Any agent that speaks the Agent Client Protocol",
            "node.runtimes.acp.runtime:Acp",
            needs_command=True,
            has_tools=True,
        ),
        RuntimeInfo(
            "openai",
            "An OpenAI-compatible endpoint, such as Ollama or llama.cpp",
            "node.runtimes.openai:OpenAiChat",
            needs_model=True,
            only_answers=True,
            default_url="http://127.0.0.1:11434/v1",
        ),
        RuntimeInfo(
            "a2a",
            "Any A2A agent, by its URL",
            "node.runtimes.a2a.runtime:A2aAgent",
            needs_url=True,
            markdown=False,
        ),
        RuntimeInfo(
            "agent-url",
            "An agent elsewhere, by its agent:// address",
            "node.runtimes.agent_url:AgentUrl",
            needs_url=True,
            markdown=False,
        ),
        RuntimeInfo(
            "command",
            "Any program: the task on stdin, stdout as the result",
            "node.runtimes.command.runtime:CommandRuntime",
            needs_command=True,
            markdown=False,
        ),
        RuntimeInfo(
            "echo",
            "Not an AI: repeats the task, to check wiring",
            "node.runtimes.echo:Echo",
            markdown=False,
            only_answers=True,
        ),
        RuntimeInfo(
            "manual",
            "No runtime: you answer by hand, or an agent does through `anet mcp`",
            "node.runtimes.manual:Manual",
            markdown=False,
            only_answers=True,
            by_hand=True,
        ),
    )
}


@functools.cache
def _plugins() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points  # Slow, and a built-in runtime needs none of it.

    found = entry_points(group="anet.runtimes")
    return {point.name: point for point in found if point.name not in _BUILT_IN}


@functools.cache
def _plugin_info(point: "EntryPoint") -> RuntimeInfo:
    try:
        info: RuntimeInfo = point.load()
        return replace(info, name=point.name)
    except (Exception, SystemExit) as error:
        fault = f"{point.value} cannot be loaded ({type(error).__name__}: {error})"
        return RuntimeInfo(point.name, f"Broken: {fault}", point.value, fault=fault)


class _Catalog(Mapping[str, RuntimeInfo]):
    """The built-in runtimes, then those of other packages, each imported when first looked at."""

    def __getitem__(self, name: str) -> RuntimeInfo:
        return _BUILT_IN.get(name) or _plugin_info(_plugins()[name])

    def __iter__(self) -> Iterator[str]:
        return iter([*_BUILT_IN, *_plugins()])

    def __len__(self) -> int:
        return len(_BUILT_IN) + len(_plugins())


RUNTIMES: Mapping[str, RuntimeInfo] = _Catalog()


def runtime_info(name: str) -> RuntimeInfo:
    if name not in RUNTIMES:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"There is no runtime called {name!r}; choose one of {', '.join(RUNTIMES)}.",
        )
    if fault := RUNTIMES[name].fault:
        raise AnetError(
            Reason.BAD_CONFIG,
            f"The runtime {name!r} is broken: {fault}; update or reinstall its package.",
        )
    return RUNTIMES[name]


@dataclass(frozen=True)
class RuntimeOffer:
    """An agent that is installed here, with the settings that would make it a node."""

    label: str
    alias: str
    runtime: str
    command: tuple[str, ...] = ()
    url: str | None = None


_OFFERS = {
    "claude": RuntimeOffer("Claude Code", "claude", "claude-code-cli"),
    "codex": RuntimeOffer("Codex", "codex", "codex-sdk"),
    "opencode": RuntimeOffer("opencode", "opencode", "opencode"),
    "gemini": RuntimeOffer("Gemini CLI", "gemini", "gemini"),
    "grok": RuntimeOffer("Grok Build", "grok", "grok-build-acp"),
    "ollama": RuntimeOffer("Ollama", "ollama", "openai", url="http://127.0.0.1:11434/v1"),
    "llama-server": RuntimeOffer("llama.cpp", "llama", "openai", url="http://127.0.0.1:8080/v1"),
}


def agents_on_path() -> list[RuntimeOffer]:
    return [offer for program, offer in _OFFERS.items() if shutil.which(program)]
