"""What an LLM baseline is asked, and how its answer is read. Neither paper gives these prompts."""

import re
from collections.abc import Sequence

from deadpan.prompts.reasoner import ANSWERS
from deadpan.prompts.tags import show
from deadpan.records import Example

_TASK = "Decide whether a text is sarcastic. A dialogue, shown one turn to a line, is sarcastic if any turn is."
STEP_BY_STEP = f'{_TASK} Think step by step, briefly. End with the line "Answer: yes" or "Answer: no".'
DIRECT = f'{_TASK} Reply with "Answer: yes" or "Answer: no" alone.'

_MARKED = re.compile(r"\banswer(?: is)?\W{1,6}(yes|no)\b(?!\W{1,3}or\b)", re.IGNORECASE)
_OPENING = re.compile(r"\W*(yes|no)\s*(?:[.,!]|$)", re.IGNORECASE)


def question(row: Example) -> str:
    return f"{show(row.turns)}\nIs it sarcastic?"


def answer(label: int) -> str:
    return f"Answer: {ANSWERS[label]}"


def with_examples(examples: Sequence[Example]) -> str:
    return "\n\n".join([DIRECT, *(f"{question(row)}\n{answer(row.label)}" for row in examples)])


def parse_answer(reply: str) -> int | None:
    """The last marked answer, or else a plain yes or no that opens the reply."""
    without_echo = re.sub(r'"Answer: yes" or "Answer: no"', "", reply)
    found = _MARKED.findall(without_echo)[-1:] or [match[1] for match in [_OPENING.match(reply)] if match]
    return ANSWERS.index(found[0].lower()) if found else None
