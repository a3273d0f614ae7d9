"""Claude Code through Anthropic's SDK, which is an extra and takes a second to import."""

import asyncio
import importlib
from importlib.util import find_spec
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.config.models import NodeConfig
from node.runtimes.catalog import install_extra
from node.runtimes.claude.runtime import ClaudeRuntime
from node.runtimes.claude.session import ClaudeSession


class ClaudeSdk(ClaudeRuntime):
    def __init__(self, config: NodeConfig) -> None:
        sdk = find_spec("claude_agent_sdk")
        if sdk is None or sdk.origin is None:
            raise AnetError(
                Reason.PROGRAM_MISSING,
                f"The Claude Agent SDK is not installed; {install_extra('claude')}.",
            )
        super().__init__(config, str(Path(sdk.origin).with_name("_bundled") / "claude"))

    async def converse(self, session: ClaudeSession) -> None:
        client = await asyncio.to_thread(importlib.import_module, f"{__package__}.sdk_client")
        await client.converse(session)
