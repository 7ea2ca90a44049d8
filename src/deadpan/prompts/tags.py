"""How a dialogue is shown to an LLM, and how the tagged fields of its reply are read."""

import re
from collections.abc import Sequence


def one_line(text: str) -> str:
    return " ".join(text.split())


def show(turns: Sequence[str]) -> str:
    # On one marked line each, a turn cannot pose as another field of the prompt.
    return "\n".join(f"- {one_line(turn)}" for turn in turns)


def turns_of(block: str) -> list[str]:
    return [turn for line in block.splitlines() if (turn := one_line(re.sub(r"^\s*-(\s|$)", "", line)))]


def tagged(**fields: str) -> str:
    return "\n".join(f"<{name}>{value}</{name}>" for name, value in fields.items())


def fields(reply: str, *names: str) -> list[str] | None:
    """Each field's content, or None unless each occurs once and has a word in it. Words around them are ignored."""
    found = []
    for name in names:
        parts = re.split(rf"<(/?){name}>", reply, flags=re.IGNORECASE)
        if parts[1::2] != ["", "/"] or not re.search(r"\w", parts[2]):
            return None
        found.append(parts[2].strip())
    return found


def choice(value: str, options: Sequence[str]) -> int | None:
    """Which option a field holds, whatever its case and the punctuation around it."""
    word = value.strip(" .*\"'").lower()
    return options.index(word) if word in options else None
