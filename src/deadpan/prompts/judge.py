"""What a reward model reads and writes (Sarcasm-R1, Eq. 5).

The prompt is plain text, not a chat: the models are fine-tuned on it, so it works with any base, and it is shorter.
"""

import re
from collections.abc import Sequence

from deadpan.prompts.tags import one_line
from deadpan.records import Dimension

THINK = "Let's think about which of these two sarcastic reasons is better step by step.\n"
ASK = "Between the two sarcastic reasons above, which is better(First / Second)?\n"
VERDICTS = ("First", "Second")
# One word carries each assessment, so that training can weight the token at which the judgement commits itself.
SOUND, WEAK = " sound", " weak"
MISMATCHED_FLAW = "is about a different text"

_REPLY = re.compile(rf"[^\n]*\S[^\n]*\n{re.escape(ASK)}({'|'.join(VERDICTS)})")


def prompt_pieces(text: str, context: Sequence[str], dimension: Dimension, first: str, second: str) -> list[str]:
    """The prompt, in pieces that are tokenised apart: the two reasonings are pieces 1 and 3."""
    earlier = "".join(f"Earlier: {one_line(turn)}\n" for turn in context)
    return [
        f"{earlier}Text: {one_line(text)}\nFirst {dimension} reason:",
        f" {one_line(first)}",
        f"\nSecond {dimension} reason:",
        f" {one_line(second)}",
        f"\n{THINK}",
    ]


def reply_pieces(strength: str, flaw: str, better_first: bool) -> list[str]:
    """The judgement, the question and the verdict. Pieces 1 and -1 decide the comparison."""
    assessments = [(SOUND, strength), (WEAK, flaw)]
    (first, why_first), (second, why_second) = assessments if better_first else assessments[::-1]
    rest = f": it {why_first}. The second is{second}: it {why_second}."
    return ["The first is", first, rest, "\n", ASK, VERDICTS[0 if better_first else 1]]


def parse_verdict(reply: str) -> str | None:
    """`First` or `Second`, or None unless the reply is exactly a judgement, the question and a verdict."""
    match = _REPLY.fullmatch(reply.strip())
    return match[1] if match else None
