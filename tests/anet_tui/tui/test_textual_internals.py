"""These fail when a new Textual drops a private name that the control room relies on."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import textual.screen
from textual.app import App
from textual.drivers import linux_driver

from anet_tui.tui import textual_internals
from anet_tui.tui.textual_internals import PatchedApp


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (linux_driver, "XTermParser"),
        (linux_driver, "getincrementaldecoder"),
        (textual.screen, "UPDATE_PERIOD"),
    ],
)
def test_textual_still_reads_each_global_that_is_replaced(module, name):
    names = [n for n in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(n, ast.Name)]
    assert any(each.id == name and isinstance(each.ctx, ast.Load) for each in names)


def test_textual_still_has_each_private_method_that_is_overridden():
    own = [name for name, value in vars(PatchedApp).items() if inspect.isfunction(value)]
    private = [name for name in own if name.startswith("_")]
    assert private
    assert [name for name in private if not hasattr(App, name)] == []


@pytest.mark.parametrize("in_a_worker", [False, True])
def test_a_crash_report_shows_no_variable(capfd, in_a_worker):
    async def crash():
        token = "utok_" + "secret"
        raise RuntimeError(f"on purpose, with {len(token)} characters at hand")

    class Crashing(PatchedApp):
        def on_mount(self):
            self.run_worker(crash) if in_a_worker else self.call_later(crash)

    Crashing().run(headless=True)
    report = "".join(capfd.readouterr())
    assert "RuntimeError: on purpose" in report
    assert "utok_secret" not in report


def test_no_other_module_imports_a_private_one():
    own = Path(textual_internals.__file__)
    private = re.compile(r"(from|import) textual[\w.]*(\.| import )(_|drivers)")
    found = [file for file in own.parents[1].rglob("*.py") if private.search(file.read_text())]
    assert found == [own]
