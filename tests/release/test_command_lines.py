"""Each `anet` command that the released docs mention still parses."""

import itertools
import re
import shlex

import pytest
import typer

from anet_tui.cli.registry import app
from tests.release.manual import blocks, inline_code, pages

_OPERATORS = {"|", "&&", "(", ")", ">"}
_NO_COMMANDS = {"anet agent:// 1", "anet relay registration 1 DOMAIN", "anet key n"}
"""These are labels in the cryptographic formats."""


def command_lines(text):
    """The arguments of each `anet` in some shell, or in a synopsis such as `anet x [--y Z]`."""
    plain = re.sub(r"\[OPTIONS\]|[][]|\.\.\.|…|\\\n|(?<=\w)\|\w+", "", text)
    for line in plain.splitlines():
        if line in _NO_COMMANDS or not re.search(r"\banet\b", line):
            continue
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for _, command in itertools.groupby(words, _OPERATORS.__contains__):
            program, *arguments = command
            if program.rpartition("/")[2] == "anet":
                yield arguments


def parse(arguments):
    """Raises if a command or an option is unknown, or a word is left over.

    A sentence leaves out what it is not about, and values are placeholders, so neither is checked.
    """
    command = typer.main.get_command(app)
    while True:
        context = command.context_class(command, **command.context_settings)
        valued = {o for p in command.params if not getattr(p, "is_flag", True) for o in p.opts}
        value = ["VALUE"] if arguments and arguments[-1] in valued else []
        _, rest, _ = command.make_parser(context).parse_args([*arguments, *value])
        if not rest or rest[0] == "COMMAND":
            return
        assert hasattr(command, "get_command"), f"{rest} is left over"
        command, arguments = command.get_command(context, rest[0]), rest[1:]
        assert command, f"there is no command {rest[0]}"


def test_the_released_docs_commands_parse(release):
    texts = [*inline_code(release), *((block.page, block.text) for block in blocks(release))]
    lines = {(page, *words) for page, text in texts for words in command_lines(text)}
    refused = []
    for page, *arguments in sorted(lines):
        try:
            parse(arguments)
        except Exception as error:
            refused.append(f"{page}: anet {shlex.join(arguments)}: {error}")
    assert len(lines) > 300
    if refused:
        pytest.fail("\n".join(refused))


def test_the_options_in_the_released_docs_tables_exist(release):
    """A table of options does not name its command in each row, so any command's will do."""
    commands, known = [typer.main.get_command(app)], set()
    for command in commands:
        known |= {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
        if hasattr(command, "get_command"):
            context = command.context_class(command)
            commands += (command.get_command(context, n) for n in command.list_commands(context))
    # That page's table is of the torture run's options.
    text = "\n".join(text for page, text in pages(release).items() if page != "reliability")
    cells = re.findall(r"^\| (`--.*?) \|", text, re.MULTILINE)
    assert (options := set(re.findall(r"`(--[\w-]+)", " ".join(cells))))
    assert options - known == set()


@pytest.mark.parametrize("line", ["anet tusk", "anet task lost", "anet up --prot 1", "anet up x"])
def test_a_line_that_is_wrong_is_noticed(line):
    (arguments,) = command_lines(line)
    with pytest.raises(Exception, match=r"no command|No such option|left over"):
        parse(arguments)
