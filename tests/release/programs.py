"""The programs that the docs' examples find on PATH. None of them reaches beyond loopback."""

import json
import shlex
import sys
from pathlib import Path

from tests.support import acp_agent, mcp_plugin, service_manager
from tests.support.claude import CLAUDE, DUMMY_KEY, claude_env
from tests.support.codex import codex_settings


def install_programs(anet, model):
    """The real `claude` and `codex` on the scripted model; stand-ins for the rest."""
    user = Path(anet.env["HOME"])
    anet.env["PATH"] = f"{user / 'bin'}:{anet.env['PATH']}"
    offline = {"HTTPS_PROXY": model.url}

    claude = claude_env(model, user)
    install(anet, "claude", [CLAUDE], claude | offline)
    anet.env |= {name: value for name, value in claude.items() if name.startswith("ANTHROPIC_")}
    used_before = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(anet.cwd): {"hasTrustDialogAccepted": True}},
    }
    (settings := Path(claude["CLAUDE_CONFIG_DIR"])).mkdir()
    (settings / ".claude.json").write_text(json.dumps(used_before))

    codex = codex_settings(model, user)
    install(anet, "codex", codex["command"], codex["env"] | offline)

    python = [sys.executable, "-P"]
    for name in ("systemctl", "loginctl", "launchctl"):
        install(anet, name, [*python, service_manager.__file__, name])
    install(anet, "my-agent", [*python, acp_agent.__file__])
    install(anet, "bun", [sys.executable, mcp_plugin.__file__], {"PIGEON_PASS": mcp_plugin.KEY})


def install(anet, name, command, env=None):
    words = ["env", *(f"{key}={value}" for key, value in (env or {}).items()), *command]
    (script := Path(anet.env["HOME"], "bin", name)).parent.mkdir(exist_ok=True)
    script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    script.chmod(0o755)
