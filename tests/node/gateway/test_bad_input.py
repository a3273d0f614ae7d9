import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.protocol.agent_url import frames
from hub.protocol.agent_url.address import AgentAddress
from hub.protocol.errors import AnetError
from tests.support.hub import refused
from tests.support.waiting import eventually

KEY = "an" + "b" * 26


async def test_a_bad_line_is_answered_and_the_connection_lives(ada):
    expected = {
        b"{broken\n": -32700,
        b'"\xff"\n': -32700,
        b"[" * 100_000 + b"\n": -32700,
        b'{"id":1,"method":"prompt","params":{"message":"\\ud800"}}\n': -32700,
        b'\n \r\n[{"id":1,"method":"ping"}]\n': -32600,
        b'{"id":{},"method":"ping"}\n': -32600,
        b'{"id":1}\r\n': -32600,
        b'{"id":"a","method":"nothing"}\n': -32601,
        b'{"id":1,"method":"prompt","params":[1]}\n': -32602,
    }
    assert {line: (await ada.say(line))["error"]["code"] for line in expected} == expected
    ada.send({"type": "ping"})
    assert await ada.result("ping") == {"pong": True}


@pytest.mark.parametrize(
    "params",
    [{"message": " "}, {"message": 5}, {"sessionId": "-x"}, {"sessionId": "é"}, {"borrower": "b"}],
)
async def test_bad_params_start_no_task(ada, params):
    assert await ada.code("prompt", **{"agent": "echo", "message": "x"} | params) == -32602


async def test_a_web_page_cannot_speak_to_it(gateway, dial):
    browser, code = await dial(), (await gateway.pair()).code
    browser.send(b"POST / HTTP/1.1\r\nHost: localhost\r\nOrigin: https://example.test\r\n\r\n")
    browser.ask("bindDevice", pairCode=code, deviceName="page")
    assert "not HTTP" in (await browser.read())["error"]["message"]
    assert (await browser.read(), (await gateway.status()).device) == (None, None)


async def test_a_name_that_no_address_can_hold(gateway):
    with refused("invalid_input", "--name"):
        await gateway.start(name="http://my box")
    assert (await gateway.status()).on


async def test_an_endless_line_is_cut(ada):
    ada.send(b"x" * (frames.REQUEST_BYTES + 1))
    assert "1 MiB" in (await ada.rest())[0]["error"]["message"]


async def test_a_silent_client_is_cut(dial, monkeypatch):
    monkeypatch.setattr(frames, "SILENCE_SECONDS", 0.05)
    assert "nothing was said" in (await (await dial()).rest())[0]["error"]["message"]


async def test_a_client_that_never_reads_is_cut(gateway, dial, token, project, monkeypatch):
    (project / "big").write_bytes(bytes(2**20))
    raw = await dial(await token(sys=True))
    raw.writer.transport.pause_reading()
    monkeypatch.setattr(frames, "STALL_SECONDS", 0.2)
    for _ in range(5_000):  # Gigabytes, were they answered without waiting for it.
        raw.ask("readFile", path="~/echo/big")

    async def cut():
        return (await gateway.status()).connections == 0

    await eventually(cut)


@pytest.mark.parametrize(
    ("url", "dialled", "agent", "key"),
    [
        ("agent://box", ("box", 86, False), "", None),
        (f"agent://[::1]:90/审阅#{KEY}", ("::1", 90, False), "审阅", KEY),
        ("agent://Ab1.relay.a.example/x", ("relay.a.example", 8443, True), "x", None),
        (f"agent://{KEY}.relay.a.example:8600", ("relay.a.example", 8600, False), "", KEY),
        (f"agent+tcp://{KEY}.relay.127.0.0.1:8443", ("127.0.0.1", 8443, False), "", KEY),
    ],
)
def test_addresses(url, dialled, agent, key):
    address = AgentAddress.parse(url)
    host, tls = (address.relay.host, address.relay.tls) if address.relay else (address.host, False)
    assert ((host, address.port, tls), address.agent, address.key_id) == (dialled, agent, key)
    assert str(address) == url


@pytest.mark.parametrize(
    "url",
    ["box", "http://box", "agent://u@box", "agent://box?t=1", "agent://box:x", "agent://b/#x"],
)
def test_what_is_no_address(url):
    with pytest.raises(AnetError, match="no agent's address"):
        AgentAddress.parse(url)


@given(st.lists(st.binary(max_size=20).map(lambda piece: piece.replace(b"\0", b"\n"))))
def test_lines_do_not_depend_on_how_the_stream_is_cut(pieces):
    lines, found = frames.LineReader(10_000), []
    for piece in pieces:
        lines.feed(piece)
        found += iter(lines.take, None)
    assert found == [line for line in b"".join(pieces).split(b"\n")[:-1] if line.strip()]
