"""What RedSD's writer and critic read and write (its sections 3.2 and 3.3, and Table 4)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deadpan.prompts.tags import choice, fields, one_line, show, turns_of
from deadpan.records import DEVICES

_REWRITE = "<rewrite>the whole dialogue, each turn on a line after a dash</rewrite>"
ANNOTATE = (
    "The dialogue is sarcastic. Copy its sarcastic words exactly, and name their rhetorical devices from: "
    f"{', '.join(DEVICES)}.\n<segment>the words</segment>\n<devices>names, with commas</devices>"
)
REGULAR = f"The dialogue is sarcastic. Change as little as you can so that it is not.\n{_REWRITE}"
GUIDED = (
    "The dialogue is sarcastic. Say what the speaker means and how the device conveys it. Then change as little as you "
    "can so that it is said plainly and the dialogue still reads naturally.\n"
    f"<intent>one sentence</intent>\n<explanation>one sentence</explanation>\n{_REWRITE}"
)
DUPLEX = (
    f"Write a new version of the dialogue, in fresh words and on the same subject, with no sarcasm.\n{_REWRITE}",
    "Write a new version of the dialogue in which a speaker is sarcastic by the named device. Keep its subject. "
    f"Use no stock cue such as oh, sure or of course.\n{_REWRITE}",
)  # indexed by the label to be written
FILTER = (
    "Answer yes or no about the dialogue: does it sound natural, do its turns fit together, and is anyone sarcastic?\n"
    "<natural>yes or no</natural>\n<coherent>yes or no</coherent>\n<sarcastic>yes or no</sarcastic>"
)
RATE = (
    "Rate the dialogue. Is anyone sarcastic? From 1 (worst) to 5, how plausible is it as real talk, and how well do "
    "its turns suit their context?\n"
    "<sarcastic>yes or no</sarcastic>\n<plausibility>1 to 5</plausibility>\n<adequacy>1 to 5</adequacy>"
)
_ANSWERS, _GRADES = ("no", "yes"), ("1", "2", "3", "4", "5")


@dataclass(frozen=True)
class Marked:
    """A sarcastic dialogue, with its sarcastic words and their devices."""

    turns: list[str]
    segments: list[str]
    devices: list[str]

    def __str__(self) -> str:
        words = one_line(" / ".join(self.segments))
        return f"{show(self.turns)}\nSarcastic words: {words}\nDevice: {', '.join(self.devices)}"


@dataclass(frozen=True)
class Exemplar:
    sarcastic: Marked
    plain: list[str]


@dataclass(frozen=True)
class Rewrite:
    turns: list[str]
    intent: str = ""
    explanation: str = ""


def guided_instruction(exemplars: Sequence[Exemplar]) -> str:
    return GUIDED + "".join(f"\n\nExample:\n{each.sarcastic}\nSaid plainly:\n{show(each.plain)}" for each in exemplars)


def duplex_instruction(label: int, exemplars: Sequence[Exemplar]) -> str:
    versions = [(show(each.plain), show(each.sarcastic.turns)) for each in exemplars]
    return DUPLEX[label] + "".join(f"\n\nExample:\n{own[1 - label]}\nbecomes\n{own[label]}" for own in versions)


def duplex_prompt(turns: Sequence[str], device: str | None) -> str:
    return show(turns) + (f"\nDevice: {device}" if device else "")


def parse_annotation(turns: Sequence[str], reply: str) -> Marked | None:
    """None unless the words really are in the dialogue and every device is one of the nine."""
    if not (found := fields(reply, "segment", "devices")):
        return None
    segment = re.search(re.escape(one_line(found[0]).strip('"“”')), " ".join(turns), re.IGNORECASE)
    devices = list(dict.fromkeys(name.strip(" .").lower() for name in found[1].split(",")))
    return Marked(list(turns), [segment[0]], devices) if segment and set(devices) <= set(DEVICES) else None


def parse_rewrite(reply: str) -> Rewrite | None:
    found = fields(reply, "rewrite")
    return Rewrite(turns_of(found[0])) if found else None


def parse_guided(reply: str) -> Rewrite | None:
    found = fields(reply, "rewrite", "intent", "explanation")
    return Rewrite(turns_of(found[0]), one_line(found[1]), one_line(found[2])) if found else None


def parse_flags(label: int, reply: str) -> list[str] | None:
    """What the critic holds against a dialogue that should have this label."""
    found = fields(reply, "natural", "coherent", "sarcastic")
    answers = [choice(value, _ANSWERS) for value in found or []]
    if not found or None in answers:
        return None
    flags = ("unnatural", "incoherent", "not sarcastic" if label else "still sarcastic")
    return [flag for flag, answer, wanted in zip(flags, answers, (1, 1, label), strict=True) if answer != wanted]


def parse_rating(reply: str) -> dict[str, int] | None:
    if not (found := fields(reply, "sarcastic", "plausibility", "adequacy")):
        return None
    sarcastic, plausibility, adequacy = map(choice, found, (_ANSWERS, _GRADES, _GRADES), strict=True)
    if sarcastic is None or plausibility is None or adequacy is None:
        return None
    return {"sarcastic": sarcastic, "plausibility": plausibility + 1, "adequacy": adequacy + 1}
