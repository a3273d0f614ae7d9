import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE_PATH = re.compile(r"`((?:anet_tui|channels|hub|node|tests)/[\w./]*\w(?:\.py|/))`")


def test_every_source_file_that_the_docs_name_exists():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    named = {path for page in pages for path in SOURCE_PATH.findall(page.read_text())}
    assert "node/worker/loop.py" in named
    assert [path for path in named if not (ROOT / path).exists()] == []
