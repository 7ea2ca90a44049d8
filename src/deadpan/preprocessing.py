"""The preprocessing that every text gets. Model folders know it as `tidy-1`, so a changed one needs a new name."""

import html
import re

_ENTITY = re.compile(r"&#?\w+;")  # html.unescape alone would also turn the `&not` of `this&nothing` into a sign
_VISIBLE = re.compile(rf"{_ENTITY.pattern}|\S")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,!?]+(?: |$))")


def tidy(text: str) -> str:
    """Decode HTML entities and regularise spacing, which in several benchmarks reveals the label or the split."""
    decoded = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(decoded.split()))


def original_span(original: str, tidied: str, start: int, end: int) -> str:
    """The part of `original` that became `tidied[start:end]`, so that it can be found in the user's own text."""
    if tidied[start:end] in original:
        return tidied[start:end].strip()
    # Tidying keeps every visible character in order, except that it decodes entities.
    sources = [unit.span() for unit in _VISIBLE.finditer(original) for _ in tidy(unit[0]).replace(" ", "")]
    first, last = (len(tidied[:index].replace(" ", "")) for index in (start, end))
    return original[sources[first][0] : sources[last - 1][1]]
