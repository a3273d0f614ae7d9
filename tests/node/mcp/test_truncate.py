import asyncio
import json

from hypothesis import given
from hypothesis import strategies as st

from node.mcp.truncate import LISTED_BYTES, TASK_BYTES, fitted

ID = "0" * 36
letters = st.sampled_from(["a", "鹦", "\0"])
sizes = st.sampled_from([0, 1, 200, 1_300, 4_000, 7_000, 17_000, 23_000, 90_000])


@st.composite
def parts(draw):
    name, size = draw(letters) * draw(st.sampled_from([1, 200])), draw(sizes)
    facts = {"anet.cid": f"{size:059}", "anet.size": size}
    file = {"filename": name, "mediaType": name, "metadata": facts}
    return [{"text": draw(letters) * draw(sizes)}, *[file] * draw(st.sampled_from([0, 1, 20]))]


async def download(cid):
    return bytes(int(cid))


@given(
    st.sampled_from([LISTED_BYTES, TASK_BYTES]),
    *(parts(), parts(), parts()),
    *(st.sampled_from([1, 5, 61]), letters, sizes),
)
def test_a_task_never_outgrows_its_limit_or_loses_text_silently(
    limit, result, status, said, messages, letter, receipt
):
    ids = {"messageId": letter * 200, "contextId": letter * 200, "taskId": ID}
    task = {
        "id": ID,
        "contextId": letter * 200,
        "status": {"message": ids | {"parts": status}},
        "artifacts": [{"parts": result}],
        "history": [ids | {"parts": said} for _ in range(messages)],
        "metadata": {"anet.receipt": "r" * receipt},
    }
    shown = asyncio.run(fitted(task, limit, download))
    assert len(json.dumps(shown, ensure_ascii=False).encode()) <= limit
    if not shown["metadata"].get("anet.truncated"):
        holders = [*shown["artifacts"], shown["status"]["message"], *shown["history"]]
        whole = [result, status, *[said] * messages]
        assert [(h["parts"][0], len(h["parts"])) for h in holders] == [
            (p[0], len(p)) for p in whole
        ]
    if len(json.dumps(result[0])) < 1_000:
        assert shown["artifacts"][0]["parts"][0] == result[0]
