"""`anet hub dashboard` in a real Chromium."""

import contextlib
import os
import re
import shutil
import socket
from types import SimpleNamespace

import httpx
import psutil
import pyte
import pytest
from playwright.sync_api import expect, sync_playwright

from anet_tui.client.direct_hub import DirectHub
from tests.support.hub import PASSWORD
from tests.support.waiting import PATIENCE, POLL, eventually, until

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
_UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def upgrade(page):
    """The headers with which that page opens its control room."""
    (ticket,) = re.findall(r'data-ticket="(\w+)"', page.text)
    return _UPGRADE | {"Sec-WebSocket-Protocol": f"anet, {ticket}"}


@pytest.fixture
def dashboard(anet):
    anet.up()
    anet.env |= anet.as_operator | {"EDITOR": "my-editor"}
    anet.forked = False  # The tests look at its children.
    with anet.start("hub", "dashboard", "--port", 0) as server:
        try:
            url = server.stdout.readline().strip()
            yield SimpleNamespace(url=url, process=psutil.Process(server.pid))
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()


@pytest.fixture
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Chromium is not on PATH")
    return program


class Tab:
    """The page draws on a canvas, so its text is read from what the page is sent."""

    def __init__(self, browser, url):
        self.page = browser.new_page(viewport={"width": 1280, "height": 720})
        self.requested, self.errors = [], []
        self._screen = pyte.Screen(200, 60)
        self._stream = pyte.ByteStream(self._screen)
        self.page.on("request", lambda request: self.requested.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        self.page.on("websocket", lambda ws: ws.on("framereceived", lambda data: self._draw(data)))
        self.page.goto(url)
        expect(self.page.get_by_label("Username")).to_be_focused()

    def _draw(self, data):
        if isinstance(data, bytes):
            self._stream.feed(data)

    @property
    def text(self):
        return "\n".join(self._screen.display)

    def type(self, text):
        self.page.keyboard.type(text)

    def see(self, *texts):
        for _ in range(int(PATIENCE / POLL / 5)):
            if all(text in self.text for text in texts):
                return
            self.page.wait_for_timeout(5000 * POLL)  # Playwright hears only while it waits.
        pytest.fail(f"no {texts} in:\n{self.text}")


@contextlib.contextmanager
def browsing(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


def test_a_visitor_signs_in_and_has_only_their_own_rights(chromium, dashboard, anet, tmp_path):
    anet("node", "create", "parrot", "--runtime", "echo")
    anet("send", "parrot", "the host's own words", "--wait")
    code = anet.json("network", "invite")["code"]
    account = {"username": "vera", "password": PASSWORD, "invite_code": code}
    hub = httpx.Client(base_url=anet.config["hub"], trust_env=False)
    token = hub.post("/api/auth/register", json=account).json()["token"]

    def sign_ins():
        listed = hub.get("/api/auth/tokens", headers={"Authorization": f"Bearer {token}"})
        return len(listed.json()["tokens"])

    before = sign_ins()
    with browsing(chromium) as browser:
        tab = Tab(browser, dashboard.url)
        tab.type("vera\nwrong\n")
        expect(tab.page.get_by_role("alert")).to_contain_text("password", timeout=PATIENCE * 1000)
        expect(tab.page.get_by_label("Password")).to_be_focused()
        tab.page.screenshot(path=tmp_path / "sign-in.png")
        assert not dashboard.process.children()
        tab.errors.clear()  # The refusal's status.

        tab.type(f"{PASSWORD}\n")
        tab.see("Who asks whom", "parrot", "private", "1 task")
        (visitor,) = dashboard.process.children()
        given = str([visitor.environ(), visitor.cmdline(), visitor.cwd(), tab.requested])
        assert not any(s in given for s in ("utok_", PASSWORD, str(tmp_path), "my-editor"))
        assert "utok_" not in tab.page.content()
        assert "own words" not in tab.text
        tab.page.screenshot(path=tmp_path / "dashboard.png")
        assert tab.page.locator("#terminal canvas").first.is_visible()
        assert not tab.page.locator("#opening").is_visible()

        tab.type("2")
        tab.see("echo")
        tab.type("v")
        tab.see("no use of the host's files")
        tab.type("a")
        tab.see("That takes a daemon")

        assert tab.requested and all(url.startswith(dashboard.url) for url in tab.requested)
        assert not tab.errors
        assert sign_ins() == before + 1
        Tab(browser, dashboard.url)  # It is asked to sign in too.
        tab.page.reload()  # This does not send the password again.
        expect(tab.page.get_by_label("Password")).to_be_visible()
    until(lambda: sign_ins() == before and not dashboard.process.children())


@pytest.mark.slow
def test_other_sites_are_refused(dashboard, anet):
    with httpx.Client(base_url=dashboard.url, trust_env=False) as http:
        form = {"password": anet.config["token"]}
        page = http.post("/", data=form, headers={"Host": "localhost:4000"})
        assert "ws://localhost:4000/ws" in page.text
        assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
        foreign = [
            {"Host": "other.example"},
            {"Origin": "http://other.example"},
            {"Origin": "null"},
        ]
        for headers in (*foreign, {"Origin": "http://127.0.0.1"}):
            assert http.get("/", headers=headers).status_code == 403
            assert http.post("/", data=form, headers=headers).status_code == 403
            assert http.get("/ws", headers=upgrade(page) | headers).status_code == 403
    assert not dashboard.process.children()


@pytest.mark.slow
def test_visitors_who_have_not_signed_in_get_no_process_and_no_place(dashboard, anet):
    with contextlib.ExitStack() as stack:
        http = stack.enter_context(httpx.Client(base_url=dashboard.url, trust_env=False))
        for ticket in ({}, {"Sec-WebSocket-Protocol": "anet, guess"}):
            with http.stream("GET", "/ws", headers=_UPGRADE | ticket) as response:
                assert (response.status_code, dashboard.process.children()) == (401, [])
        address = ("127.0.0.1", http.base_url.port)
        silent = [
            stack.enter_context(socket.create_connection(address, PATIENCE)) for _ in range(110)
        ]
        assert silent[0].recv(1) == b""
        headers = upgrade(http.post("/", data={"password": anet.config["token"]}))
        with http.stream("GET", "/ws", headers=headers) as response:
            assert response.status_code == 101
        assert http.get("/ws", headers=headers).status_code == 401
    assert anet.json("whoami")["username"] == "admin"  # A visitor's own token is not revoked.


async def test_the_limit_counts_sign_ins_and_an_unused_one_ends(hub, monkeypatch):
    from anet_tui.dashboard import visitors
    from anet_tui.dashboard.server import serving

    monkeypatch.setattr(visitors, "MOST_VISITORS", 1)
    vera = await hub.user("vera")
    before, form = len(await vera.accounts.tokens()), {"username": "vera", "password": PASSWORD}
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    async def signed_out():
        return len(await vera.accounts.tokens()) == before

    async with httpx.AsyncClient(trust_env=False) as http:
        async with serving(listener, DirectHub(hub.url), readonly=False):
            refusal = await http.post(url, data={"username": '"><b>', "password": "wrong"})
            assert refusal.status_code == 401 and "<b>" not in refusal.text
            assert "anet hub admin reset-user" in refusal.text
            with monkeypatch.context() as patch:
                patch.setattr(visitors, "TICKET_SECONDS", 0)
                late = upgrade(await http.post(url, data=form))
                await eventually(signed_out)
                assert (await http.get(f"{url}/ws", headers=late)).status_code == 401

            async def sign_in():
                return (await http.post(url, data=form)).is_success

            await eventually(sign_in)
            assert "limit of 1 visitors" in (await http.post(url, data=form)).text
        assert await signed_out()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_visitors_end_with_it(dashboard, anet, ending):
    form = {"password": anet.config["token"]}
    with (
        httpx.Client(base_url=dashboard.url, trust_env=False) as http,
        http.stream("GET", "/ws", headers=upgrade(http.post("/", data=form))) as response,
    ):
        assert response.extensions["network_stream"].read(1, timeout=PATIENCE)
        (visitor,) = dashboard.process.children()
        getattr(dashboard.process, ending)()
        until(lambda: not visitor.is_running() or visitor.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.slow
def test_it_says_what_keeps_it_from_starting(anet):
    assert "anet up" in anet.refusal("hub", "dashboard")
    anet.up()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in anet.refusal("hub", "dashboard", "--port", taken.getsockname()[1])
