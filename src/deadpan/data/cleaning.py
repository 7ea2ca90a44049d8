"""Remove the marks by which a benchmark's texts were collected, and define when two texts are the same."""

import html
import re
import unicodedata
from dataclasses import replace
from functools import lru_cache

from deadpan.preprocessing import tidy
from deadpan.records import Example

LABEL_TAG = re.compile(r"#(?:sarcas\w*|iron(?:y|ic)\w*|not|yeahright)\b", re.IGNORECASE)
_LABEL_MARK = re.compile(rf"{LABEL_TAG.pattern}|emoticonX\w+|(?<!\S)/s(?![\w/])", re.IGNORECASE)
_NOT_WORDING = re.compile(rf"https?://\S+|www\.\S+|@\w+|{LABEL_TAG.pattern}", re.IGNORECASE)


def clean_text(text: str) -> str:
    return tidy(_LABEL_MARK.sub(" ", tidy(text)))


def clean(row: Example) -> Example:
    annotations = dict(row.annotations)
    if "counterfactual" in annotations:
        annotations["counterfactual"] = clean_text(annotations["counterfactual"])
    if "segments" in annotations:
        annotations["segments"] = [clean_text(segment) for segment in annotations["segments"]]
    context = [turn for turn in map(clean_text, row.context) if turn]
    return replace(row, text=clean_text(row.text), context=context, annotations=annotations)


@lru_cache(maxsize=64)  # a row is looked up in several indexes in turn
def words(text: str) -> tuple[str, ...]:
    """The text without case, punctuation, links, mentions or label tags. Texts whose words join equally match."""
    plain = unicodedata.normalize("NFKC", html.unescape(text)).lower()
    return tuple(re.findall(r"[a-z0-9]+", _NOT_WORDING.sub(" ", plain)))


def match_key(text: str) -> str:
    return "".join(words(text))
