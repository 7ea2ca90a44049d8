"""What the policy reads and writes: Sarcasm-R1's Figure 3 without the label, plus an answer.

One strict parser serves both the format reward and prediction.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deadpan.records import DIMENSIONS, Reasoning

ANSWERS = ("no", "yes")  # indexed by label
HINTS: Reasoning = {
    "language": "key words, rhetorical devices, punctuation, style",
    "context": "topic, culture, shared expectations, common knowledge",
    "emotion": "feeling words, symbols, any reversal of feeling",
}


def render_reasoning(reasoning: Reasoning) -> str:
    sections = "".join(f"({n}){name}: {reasoning[name]}\n" for n, name in enumerate(DIMENSIONS, 1))
    return f"<reason>\n{sections}</reason>"


@dataclass(frozen=True)
class Template:
    """A model folder stores its own template, so that editing this one never changes a trained model's input."""

    instruction: str
    earlier: str
    text: str

    def fill(self, text: str, context: Sequence[str]) -> str:
        return self.instruction + "".join(f"\n{self.earlier}{turn}" for turn in context) + f"\n{self.text}{text}"


TEMPLATE = Template(
    instruction=(
        f"Is the text sarcastic? Reply in this format:\n{render_reasoning(HINTS)}\n<answer> yes or no </answer>\n"
    ),
    earlier="Earlier turn: ",
    text="Text: ",
)


@dataclass(frozen=True)
class Reply:
    reasoning: Reasoning
    label: int


_HEADS = [rf"\({number}\) ?{dimension}:" for number, dimension in enumerate(DIMENSIONS, 1)]
_MARKER = re.compile("(" + "|".join([r"</?reason>", r"</?answer>", *_HEADS]) + ")", re.IGNORECASE)
_ORDER = ["<reason>", *(f"({n}){name}:" for n, name in enumerate(DIMENSIONS, 1)), "</reason>", "<answer>", "</answer>"]


def render(reply: Reply) -> str:
    return f"{render_reasoning(reply.reasoning)}\n<answer> {ANSWERS[reply.label]} </answer>"


def parse(completion: str) -> Reply | None:
    """The reply, or None unless each tag and heading occurs once, in order, with nothing around them."""
    parts = [part.strip() for part in _MARKER.split(completion)]
    if [marker.lower().replace(" ", "") for marker in parts[1::2]] != _ORDER:
        return None
    before, opening, language, context, emotion, between, answer, after = parts[::2]
    sections = (language, context, emotion)
    if before or opening or between or after or answer.lower() not in ANSWERS:
        return None
    # A section that only echoes the prompt's hint, or has no word in it, is no reasoning.
    if any(f": {section}\n" in TEMPLATE.instruction or not re.search(r"\w", section) for section in sections):
        return None
    return Reply(dict(zip(DIMENSIONS, sections, strict=True)), ANSWERS.index(answer.lower()))
