"""The small project that the demo's agents work on."""

from pathlib import Path

_FILES = {
    "shop.py": '''"""Prices that customers recieve."""


def total_price(prices):
    return sum(prices)


def with_tax(price):
    """Add a seperate tenth."""
    return round(price * 1.1, 2)
''',
    "labels.py": '''"""Labels for parcels. 包裹标签。"""


def format_label(name, street):
    """Put the name above teh street."""
    return f"{name}\\n{street}"
''',
    "test_shop.py": """import unittest

import shop


class Prices(unittest.TestCase):
    def test_total_with_tax(self):
        self.assertEqual(shop.with_tax(shop.total_price([4, 6])), 11)
""",
    "pack.lock": "",
}


def write_project(folder: Path) -> None:
    folder.mkdir()
    for name, text in _FILES.items():
        (folder / name).write_text(text, "utf-8")
