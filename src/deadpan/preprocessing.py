"""The preprocessing that every text gets. Model folders know it as `tidy-1`, so a changed one needs a new name."""

from __future__ import annotations

import html
import re

_ENTITY = re.compile(r"&#?\w+;")  # html.unescape alone would also turn the `&not` of `this&nothing` into a sign
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,!?]+(?: |$))")


def tidy(text: str) -> str:
    """Decode HTML entities and regularise spacing, which in several benchmarks reveals the label or the split."""
    decoded = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(decoded.split()))
