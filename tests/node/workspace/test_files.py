import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.config.folder import NodeFolder
from node.config.models import NodeConfig
from node.home_files import read_model, read_variables
from tests.support.hub import refused


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ('{"runtime": "echo", "workdir": "src"}', "workdir: should be a full path"),
        ('{"runtime": "echo", "workdir": "/", "maxTurns": 3}', "should be spelled 'max_turns'"),
        ('{"runtime": "echo", "runtime": "command"}', "two different values"),
        ("[" * 100_000, "nested too deeply"),
        ("null", "one JSON object"),
    ],
    ids=range(5),
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, text, saying):
    (tmp_path / "config.json").write_text(text)
    with refused("bad_config", saying):
        read_model(tmp_path / "config.json", NodeConfig)


def test_files_as_windows_saves_them(tmp_path):
    (tmp_path / "config.json").write_text('{"runtime": "echo",\r\n"workdir": "~"}', "utf-8-sig")
    (tmp_path / ".env").write_text('A=1\r\n\r\n# note\r\nexport B = "2 3"\r\n', "utf-8-sig")
    assert read_model(tmp_path / "config.json", NodeConfig).workdir == tmp_path
    assert read_variables(tmp_path / ".env") == {"A": "1", "B": "2 3"}


@pytest.mark.parametrize("line", ["KEY: s3cret", "s3cret", 'KEY="s3cret', "MY-KEY=s3cret"])
def test_a_bad_line_in_a_dotenv_is_named_but_not_quoted(tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n\n{line}\n")
    with refused("bad_config", "on line 3") as caught:
        read_variables(tmp_path / ".env")
    assert "s3cret" not in caught.value.message


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / ".env")
    with refused("bad_config", "not a plain file"):
        read_variables(tmp_path / ".env")


@given(value=st.text("\\\"'$#{}=n \r\n\té"))
def test_a_secret_is_read_as_it_was_written(tmp_path_factory, value):
    folder = tmp_path_factory.getbasetemp()
    NodeFolder(folder).write_secrets({"A": value, "B": "next"})
    assert NodeFolder(folder).secrets() == {"A": value, "B": "next"}
