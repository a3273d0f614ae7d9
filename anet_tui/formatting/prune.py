"""Text that says what a prune or a node's deletion removes, and what stays where."""

from pathlib import Path

from anet_tui.formatting.values import counted
from node.control.models import Erased
from node.home import Home

_NAMED = 3


def transcript_list(home: Home) -> Path:
    """Return the file that lists agents' transcripts of erased conversations, a path per line."""
    return home.path / "agent-transcripts.txt"


def listed(things: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(things[:-1]), *things[-1:]]))


def removed_here(erased: Erased) -> str:
    """Return text such as "2 conversations and 9 chat lines", or "" if nothing was removed."""
    return listed(_things(erased))


def _things(erased: Erased) -> list[str]:
    things = [
        counted(erased.conversations, "conversation") if erased.conversations else "",
        counted(erased.chat_lines, "chat line") if erased.chat_lines else "",
    ]
    if erased.unsent:
        runs = counted(len(erased.unsent), "run")
        things.append(f"the only copy of what {runs} made ({_some(erased.unsent)})")
    return [thing for thing in things if thing]


def what_stays(erased: Erased, home: Home, *, done: bool = True) -> list[str]:
    """Return a sentence for each thing that anet must not or could not remove."""
    sentences = []
    for folder in dict.fromkeys(files.folder for files in erased.agent_files):
        nodes = _some([files.node for files in erased.agent_files if files.folder == folder])
        sentences.append(
            f"The agent of {nodes} keeps its own transcripts in {folder}."
            if folder
            else f"The agent of {nodes} may keep its own transcripts; anet does not know where."
        )
    if done and any(files.transcripts for files in erased.agent_files):
        sentences.append(f"{transcript_list(home)} lists the files that you can delete.")
    if erased.copies:
        sentences.append(f"Your safety copies keep the old text: {_some(erased.copies)}.")
    return sentences + erased.problems


def node_deletion(here: Erased | None, open_tasks: str = "its open tasks") -> str:
    """Describe what deleting a node does. `here` is its data, if it is on this machine."""
    harm = "takes it off the hub"
    if here:
        own = ["its key", "chain", "log", *_things(here)]
        harm = f"destroys {listed(own)}"
    loss = f", and cancels {open_tasks}" if open_tasks else ""
    return (
        f"This {harm}{loss}. Its working directory stays, and its past tasks and chat lines stay "
        "until `anet prune`."
    )


def _some(names: list[str]) -> str:
    more = [f"{len(names) - _NAMED} more"] if len(names) > _NAMED else []
    return listed(names[:_NAMED] + more)
