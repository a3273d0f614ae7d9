import os

import pytest

from node.config.models import NodeConfig
from node.runtimes.support.environment import agent_environment

COMMON = {"PATH": "/bin", "LC_ALL": "C", "https_proxy": "http://127.0.0.1:1"}
LOGIN = {"ANTHROPIC_AUTH_TOKEN": "mine", "CLAUDE_CODE_OAUTH_TOKEN": "mine too"}
PRIVATE = dict.fromkeys(
    ["ANET_TOKEN", "TELEGRAM_BOT_TOKEN", "OPENAI_API_KEY", "SSH_AUTH_SOCK"], "x"
)


@pytest.fixture
def environment(monkeypatch):
    def build(runtime, my_setup=False, **env):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", COMMON | LOGIN | PRIVATE)
            config = NodeConfig(runtime=runtime, workdir="/", env=env, my_setup=my_setup)
            return agent_environment(config)

    return build


@pytest.mark.parametrize("runtime", ["command", "openai"])
def test_only_the_allow_list_is_inherited(environment, runtime):
    assert environment(runtime) == COMMON


def test_the_nodes_env_wins_but_carries_none_of_our_tokens(environment):
    env = environment("command", PATH="/opt", ANET_TOKEN="x", TELEGRAM_BOT_TOKEN="x")
    assert env == COMMON | {"PATH": "/opt"}


def test_the_usual_setup_includes_the_ssh_agent(environment):
    assert environment("command", my_setup=True) == COMMON | {"SSH_AUTH_SOCK": "x"}


def test_claude_inherits_its_login(environment):
    assert environment("claude-code-cli") == COMMON | LOGIN


@pytest.mark.parametrize("name", ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"])
def test_a_node_with_its_own_endpoint_or_key_inherits_no_login(environment, name):
    assert environment("claude-code-cli", **{name: "own"}) == COMMON | {name: "own"}
