"""Which addresses an A2A agent's card may name. Nothing here opens a connection."""

import pytest

from hub.protocol.errors import AnetError
from node.runtimes.a2a.site import Site


@pytest.mark.parametrize("host", ["localhost", "0.0.0.0", "[::]", "[::0]", "[0:0:0:0:0:0:0:0]"])
def test_a_remote_card_cannot_name_this_machine(host):
    with pytest.raises(AnetError, match="which is on this machine"):
        Site("https://agent.example").named_by_card(f"http://{host}:9")
