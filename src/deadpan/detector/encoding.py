"""How a text and its earlier turns become the encoder's input. These settings travel in the model folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from tokenizers import Encoding, Tokenizer

from deadpan.records import DEVICES


class Calibration(BaseModel):
    scale: float = 1.0
    shift: float = 0.0
    threshold: float = 0.5
    window_penalty: float = 0.0  # taken from a long text's best logit, times the log of its number of windows


class Inference(BaseModel):
    preprocessing: Literal["tidy-1"] = "tidy-1"
    devices: tuple[str, ...] = DEVICES
    window_tokens: int
    context_tokens: int
    first_id: int
    separator_id: int
    calibration: Calibration = Calibration()


@dataclass(frozen=True, slots=True)
class Window:
    """`ids` is the first token, any context and a separator, then tokens `start:end` of the text and a separator."""

    ids: list[int]
    text: Encoding
    start: int
    end: int

    @property
    def lead(self) -> int:
        """How many ids come before the text's."""
        return len(self.ids) - 1 - (self.end - self.start)

    @property
    def types(self) -> list[int]:
        # The text is segment 0 with or without context, so adding turns changes only what it can attend to.
        return [0] + [1] * (self.lead - 1) + [0] * (len(self.ids) - self.lead)


class Encoder:
    def __init__(self, tokenizer_file: Path, inference: Inference) -> None:
        self.inference = inference
        self.tokenizer = Tokenizer.from_file(str(tokenizer_file))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # a "[SEP]" that a user typed is text

    def __call__(self, inputs: Sequence[tuple[str, Sequence[str]]]) -> list[list[Window]]:
        """Each text's windows: one for most texts, and none if it has no token."""
        at = self.inference
        texts = self.tokenizer.encode_batch([text for text, _ in inputs], add_special_tokens=False)
        # Only the end of the context is read, and no token is longer than this.
        earlier = [" ".join(turns)[-32 * at.context_tokens :] for _, turns in inputs if turns]
        contexts = iter(self.tokenizer.encode_batch_fast(earlier, add_special_tokens=False))
        result = []
        for (raw, turns), text in zip(inputs, texts, strict=True):
            ids, context = text.ids, next(contexts).ids[-at.context_tokens :] if turns else []
            lead = [at.first_id, *context, at.separator_id] if context else [at.first_id]
            spans = _spans(raw, text, at.window_tokens)
            result.append([Window([*lead, *ids[start:end], at.separator_id], text, start, end) for start, end in spans])
        return result


def _spans(raw: str, text: Encoding, size: int) -> Iterator[tuple[int, int]]:
    """Cut at the ends of sentences where there are any. Windows overlap, so a remark keeps what led up to it."""
    start, length = 0, len(text)
    if length > size:
        closes = [raw[end - 1 : end] in (".", "!", "?") for _, end in text.offsets]
        while length - start > size:
            end = next((n for n in range(start + size, start + size // 2, -1) if closes[n - 1]), start + size)
            yield start, end
            back = end - size // 4
            start = next((n for n in range(back, end) if closes[n - 1]), back)
    if length:
        yield start, length
