"""What every kind of model takes and returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from deadpan.errors import DeadpanError
from deadpan.folder import Manifest
from deadpan.preprocessing import tidy
from deadpan.records import Reasoning

Status = Literal["ok", "empty", "too_long", "unparsed"]


@dataclass(frozen=True)
class Prediction:
    """`sarcastic` and `probability` are None unless `status` is `ok`: a failure is never a verdict."""

    status: Status
    sarcastic: bool | None = None
    probability: float | None = None
    evidence: str | None = None  # the sarcastic words, as they stand in the text
    devices: list[str] | None = None
    reasoning: Reasoning | None = None
    reasoner_agrees: bool | None = None
    model: str | None = None

    @property
    def label(self) -> int | None:
        return None if self.sarcastic is None else int(self.sarcastic)

    def to_dict(self) -> dict[str, Any]:
        always = ("status", "sarcastic", "probability")
        return {name: value for name, value in vars(self).items() if name in always or value is not None}


class Model(Protocol):
    """What `deadpan.load` returns."""

    name: str
    manifest: Manifest

    @property
    def threshold(self) -> float: ...

    def predict(
        self, texts: Sequence[str], contexts: Sequence[Sequence[str]] | None = None, threshold: float | None = None
    ) -> list[Prediction]: ...


def tidy_inputs(
    texts: Sequence[str | None], contexts: Sequence[Sequence[str] | None] | None, threshold: float
) -> list[tuple[str, list[str]]]:
    """Check the arguments of `predict`, and return each text and its earlier turns, preprocessed."""
    if not 0 <= threshold <= 1:
        raise DeadpanError(f"The threshold is {threshold}; give a number from 0 to 1.")
    if isinstance(texts, str):
        raise DeadpanError("`texts` is one string; pass a list, such as [text].")
    contexts = [None] * len(texts) if contexts is None else contexts
    if len(contexts) != len(texts) or any(isinstance(turns, str) for turns in contexts):
        raise DeadpanError("`contexts` must hold one list of earlier turns for each text, such as [[turn], []].")
    return [
        (tidy_cell(text), [turn for turn in map(tidy_cell, () if turns is None else turns) if turn])
        for text, turns in zip(texts, contexts, strict=True)
    ]


def tidy_cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):  # how pandas gives a blank cell
        return ""
    if not isinstance(value, str):
        raise DeadpanError(f"Texts and turns must be strings, and one is of type {type(value).__name__}.")
    # Half an emoji, as a cut-off export leaves it, is not valid text for a tokenizer.
    text = tidy(value.encode(errors="replace").decode())
    return "" if text in ("[deleted]", "[removed]") else text  # Reddit's stand-ins for a comment that is gone
