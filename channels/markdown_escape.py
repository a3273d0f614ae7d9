"""Escape untrusted text for use inside Markdown."""

import re


def literal(text: str) -> str:
    return re.sub(r"[\\`*_~\[\]<>&#|]", r"\\\g<0>", " ".join(text.split()))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
