"""What Sarcasm-Reason's teacher and panel read and write (Sarcasm-R1, section 3.3 and Figure 3).

The teacher is told the label, as in the paper, so it may see training rows only. The panel is never told it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deadpan.prompts import reasoner
from deadpan.prompts.reasoner import HINTS
from deadpan.prompts.tags import choice, fields, one_line, show
from deadpan.records import DIMENSIONS, Dimension, Example, Reasoning, Strategy, stable_hash

_VARIANTS = (
    "Explain from three sides why the last turn is, or is not, sarcastic.",
    "You study irony. Show what makes the last turn read as it is labelled.",
    "Work out, as a careful reader would, how the last turn is meant.",
)
_DISTRACTIONS = (
    "the length and spelling of its words",
    "when and where it may have been typed",
    "the history of the things that it names",
    "how it would sound in another language",
    "advice on healthy habits for its writer",
)
_ORDER_WORDS = re.compile(r"\b(first|second|former|latter)(\W*$| (one|reason|analysis))|than the (first|second)", re.I)


@dataclass(frozen=True)
class Prompt:
    instruction: str
    message: str
    modification: str = ""  # what was done to make the reasoning worse


@dataclass(frozen=True)
class Judgement:
    clauses: tuple[str, str]  # on the first and the second reasoning, each finishing "it ..."
    better: int

    @property
    def fits_either_order(self) -> bool:
        return not any(map(_ORDER_WORDS.search, self.clauses))


def pick(options: int, *parts: object) -> int:
    """A choice that depends on `parts` alone, so that adding rows changes no other row's prompt."""
    return int(stable_hash(*parts), 16) % options


def reasoning_prompt(row: Example, strategy: Strategy | None = None) -> Prompt:
    """The prompt for a positive reasoning or, with a strategy, a noisy one for a negative."""
    turns, label, hints, extra, modification = row.turns, row.label, list(HINTS.values()), "", ""
    if strategy == "irrelevant":
        topic = _DISTRACTIONS[pick(len(_DISTRACTIONS), "distraction", *turns)]
        extra, modification = f"\nDwell mostly on {topic}.", f"asked about {topic}"
    elif strategy == "omit":
        words = row.text.split()
        turns, extra = [" ".join(words[: (len(words) + 1) // 2])], "\nLeave out the evidence that decides."
        modification = f"hid {len(row.context)} earlier turns and the last {len(words) // 2} words"
    elif strategy == "swap":
        shift = 1 + pick(2, "swap", *turns)
        hints, modification = (
            hints[shift:] + hints[:shift],
            f"gave language the hints for {DIMENSIONS[shift]}, and so on",
        )
    elif strategy == "flipped":
        label, modification = 1 - label, "gave the opposite label"
    instruction = (
        f"{_VARIANTS[pick(len(_VARIANTS), 'variant', *row.turns)]} Argue from the text, and never mention the label. "
        "Write up to three sentences for each part:\n"
        f"{reasoner.render_reasoning(dict(zip(HINTS, hints, strict=True)))}"
    )
    return Prompt(
        instruction, f"{show(turns)}\nLabel: {'sarcastic' if label else 'not sarcastic'}{extra}", modification
    )


def parse_reasoning(reply: str) -> Reasoning | None:
    block = fields(reply.replace("**", ""), "reason")
    parsed = block and reasoner.parse(f"<reason>{block[0]}</reason><answer>no</answer>")
    return {name: one_line(text) for name, text in parsed.reasoning.items()} if parsed else None


def panel_prompt(turns: Sequence[str], dimension: Dimension, first: str, second: str) -> Prompt:
    return Prompt(
        "Two people reasoned about whether the last turn is sarcastic. Judge which is more accurate and to the point. "
        "Describe each by itself in under 15 words, then choose:\n"
        "<first>it ...</first>\n<second>it ...</second>\n<better>first or second</better>",
        f"{show(turns)}\nAspect: {dimension} ({HINTS[dimension]})\n"
        f"First: {one_line(first)}\nSecond: {one_line(second)}",
    )


def parse_judgement(reply: str) -> Judgement | None:
    found = fields(reply, "first", "second", "better")
    if not found or (better := choice(found[2], ("first", "second"))) is None:
        return None
    first, second = (re.sub(r"^[Ii]t\b ?", "", one_line(clause)).rstrip(". ") for clause in found[:2])
    return Judgement((first, second), better) if first and second else None
