"""What a chat's turn held is freed when it ends, with no collector."""

from tests.support.garbage import LARGE, no_large_garbage
from tests.support.waiting import eventually


async def test_files_and_long_answers_leave_no_large_garbage(client, owner):
    script = f'cp "$ANET_FILES_IN"/* "$ANET_FILES_OUT"; yes | head -c {LARGE}'
    await client.create_node(alias="copy", runtime="command", command=["sh", "-c", script])
    owner.say("/use copy")
    await owner.sees("copy")
    with no_large_garbage():
        before = len(owner.messages)
        owner.say(document=owner.file(b"y" * LARGE, file_name="notes"), caption="go")
        await eventually(lambda: sum(bool(m.file) for m in owner.messages[before:]) == 2)
