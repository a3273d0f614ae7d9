from pathlib import Path

import pytest

from tests.support.agents import answer, git
from tests.support.hub import refused


@pytest.fixture
def repository(project):
    git(project, "init", "-q")
    (project / "a.txt").write_text("one\n")
    git(project, "add", ".")
    git(project, "commit", "-qm", "first")
    return project


@pytest.fixture
def shell_node(client, repository):
    async def create(alias):
        node = await client.create_node(
            alias=alias, runtime="command", command=["sh"], worktree=True
        )
        return Path(node.workdir)

    return create


async def test_each_node_has_its_own_tree_and_each_task_its_own_diff(
    client, repository, shell_node
):
    one, two = await shell_node("one"), await shell_node("二")
    first = await answer(client, "one", "echo two >> a.txt; echo new > 新.txt")
    second = await answer(client, "one", "echo three >> a.txt; exit 1")
    assert "+two" in first.diff.patch and "+++ b/新.txt" in first.diff.patch
    assert "+three" in second.diff.patch and "+two" not in second.diff.patch
    assert (second.diff.branch, second.diff.summary) == (
        "anet/one",
        "1 file changed, 1 insertion(+)",
    )
    assert (await answer(client, "二", "cat a.txt")).diff is None
    assert (repository / "a.txt").read_text() == (two / "a.txt").read_text() == "one\n"
    assert git(one, "diff", "--cached") == ""


async def test_a_huge_change_is_summarised(client, shell_node):
    await shell_node("one")
    diff = (await answer(client, "one", "seq 300000 > big")).diff
    assert diff.patch is None and "300000 insertions" in diff.summary


@pytest.mark.parametrize("work", ["uncommitted", "committed", "detached", "ignored", "merged"])
async def test_deleting_a_node_never_discards_unmerged_work(client, repository, shell_node, work):
    tree = await shell_node("one")
    (tree / "work.txt").write_text("precious")
    if work == "ignored":
        (repository / ".git" / "info" / "exclude").write_text("work.txt")
    if work == "detached":
        git(tree, "checkout", "-q", "--detach")
    if work in ("committed", "detached", "merged"):
        git(tree, "add", ".")
        git(tree, "commit", "-qm", "work")
    if work == "merged":
        git(repository, "merge", "-q", "anet/one")
    kept = await client.delete_node("one")
    if work == "merged":
        assert kept is None and not tree.exists() and "anet/" not in git(repository, "branch")
    else:
        assert str(tree) in kept and await shell_node("one") != tree
        assert (tree / "work.txt").read_text() == "precious"


async def test_a_commit_on_no_branch_keeps_its_worktree_after_it_is_left(client, shell_node):
    tree = await shell_node("one")
    git(tree, "checkout", "-q", "--detach")
    git(tree, "commit", "-q", "--allow-empty", "-m", "work")
    git(tree, "checkout", "-q", "anet/one")
    assert str(tree) in await client.delete_node("one")


async def test_an_agent_cannot_make_the_diff_run_its_programs(client, shell_node, tmp_path):
    await shell_node("one")
    trap = f"git config filter.x.clean 'touch {tmp_path}/ran'; echo '* filter=x' > .gitattributes"
    assert (await answer(client, "one", f"rm .git; git init -q; {trap}")).state == "completed"
    assert not (tmp_path / "ran").exists()


async def test_a_worktree_needs_a_repository(client, home):
    with refused("invalid_input", "needs a repository"):
        await client.create_node(alias="one", runtime="echo", worktree=True)
    assert list(home.nodes.iterdir()) == []
