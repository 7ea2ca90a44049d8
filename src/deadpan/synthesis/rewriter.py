"""The LLM's part in RedSD's augmentation, for one sarcastic dialogue: counterfactual (3.2), then duplex (3.3).

Unlike the paper, the critic also checks the sarcastic rewrites: a dialogue that nobody confirmed gets no label.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from deadpan.data.cleaning import match_key
from deadpan.llm.client.jobs import Funnel, Job, read
from deadpan.llm.client.messages import Request
from deadpan.prompts import rewriting
from deadpan.prompts.rewriting import Exemplar, Marked
from deadpan.prompts.tags import show
from deadpan.prompts.teacher import pick
from deadpan.records import DEVICES, Example
from deadpan.synthesis.duplex import fault
from deadpan.synthesis.review import Decisions
from deadpan.synthesis.sources import EXEMPLARS, marked, matching

if TYPE_CHECKING:
    from deadpan.config.synthesis import Llm

_SHORT_REPLY = 30  # tokens


@dataclass
class Family:
    """A sarcastic row and what was made from it."""

    parent: Example
    marks: Marked | None = None
    counterfactual: dict[str, Any] | None = None  # ours, whether or not it is fit for training
    duplex: list[dict[str, Any]] = field(default_factory=list)

    @property
    def plain(self) -> list[str] | None:
        """Our counterfactual, if a person passed it or, with no review, the critic did."""
        own = self.counterfactual
        usable = own and (
            own["review"] in ("accepted", "rewritten") or (own["review"] == "unreviewed" and not own["flags"])
        )
        return own["turns"] if own and usable else None


@dataclass(frozen=True)
class Rewriter:
    writer: Llm
    critic: Llm
    exemplars: Mapping[str, list[Exemplar]]
    decisions: Decisions
    passes: int

    def job(self, row: Example, funnel: Funnel) -> Job[Family]:
        family = Family(row)
        if "twin" not in row.annotations:
            family.marks = yield from self.mark(row, funnel)
            family.counterfactual = yield from self._counterfactual(row, family.marks, funnel)
        if plain := row.annotations.get("twin") or family.plain:
            family.duplex = yield from self._duplex(row, plain, funnel)
        return family

    def forecast(self, row: Example) -> list[Request]:
        checked = self.check(rewriting.FILTER, row.turns)
        first = [] if "twin" in row.annotations else [*self.guided_forecast(row), checked]
        return [
            *first,
            *(request for _, _, _, request in self._duplex_requests(row, row.turns)),
            *[checked] * 2 * self.passes,
        ]

    def guided_forecast(self, row: Example) -> list[Request]:
        if known := marked(row):
            return [self.guided(row, known)]
        return [self._annotation(row), self.guided(row, Marked(row.turns, [row.text], [DEVICES[0]]))]

    def mark(self, row: Example, funnel: Funnel) -> Job[Marked | None]:
        """The row's own segment and devices, with the writer proposing what is missing."""
        if known := marked(row):
            return known
        (reply,) = yield [self._annotation(row)]
        if not (proposed := read(reply, partial(rewriting.parse_annotation, row.turns), funnel, "annotations")):
            return None
        devices = [device for device in row.annotations.get("devices", []) if device in DEVICES]
        return Marked(row.turns, row.annotations.get("segments") or proposed.segments, devices or proposed.devices)

    def guided(self, row: Example, marks: Marked) -> Request:
        instruction = rewriting.guided_instruction(matching(self.exemplars, marks.devices[0], row, EXEMPLARS))
        return Request(self.writer, instruction, str(marks), _length(row.turns) + 2 * _SHORT_REPLY)

    def regular(self, row: Example) -> Request:
        return Request(self.writer, rewriting.REGULAR, show(row.turns), _length(row.turns))

    def check(self, instruction: str, turns: Sequence[str]) -> Request:
        return Request(self.critic, instruction, show(turns), _SHORT_REPLY)

    def _annotation(self, row: Example) -> Request:
        return Request(self.writer, rewriting.ANNOTATE, show(row.turns), _SHORT_REPLY)

    def _counterfactual(self, row: Example, marks: Marked | None, funnel: Funnel) -> Job[dict[str, Any] | None]:
        if turns := self.decisions.rewrite("counterfactual", row.turns):
            return {"turns": turns, "flags": [], "review": "rewritten"}
        if not marks:
            return None
        (reply,) = yield [self.guided(row, marks)]
        if not (rewrite := read(reply, rewriting.parse_guided, funnel, "counterfactuals")):
            return None
        flags: list[str] | None = ["unchanged"]
        if match_key(" ".join(rewrite.turns)) != match_key(" ".join(row.turns)):
            (reply,) = yield [self.check(rewriting.FILTER, rewrite.turns)]
            flags = read(reply, partial(rewriting.parse_flags, 0), funnel, "counterfactual_filter")
        flags = ["unchecked"] if flags is None else flags
        funnel.update(f"counterfactuals/{flag.replace(' ', '_')}" for flag in flags)
        return vars(rewrite) | {
            "flags": flags,
            "review": self.decisions.status("counterfactual", row.turns, rewrite.turns),
        }

    def _duplex_requests(self, row: Example, plain: list[str]) -> list[tuple[int, str, list[str], Request]]:
        planned = []
        for number in range(self.passes):
            device = DEVICES[(pick(len(DEVICES), "device", *row.turns) + number) % len(DEVICES)]
            for label, source in ((0, row.turns), (1, plain)):
                instruction = rewriting.duplex_instruction(label, matching(self.exemplars, device, row, 1))
                prompt = rewriting.duplex_prompt(source, device if label else None)
                planned.append(
                    (label, device, source, Request(self.writer, instruction, prompt, _length(source), number))
                )
        return planned

    def _duplex(self, row: Example, plain: list[str], funnel: Funnel) -> Job[list[dict[str, Any]]]:
        planned = self._duplex_requests(row, plain)
        made: list[dict[str, Any]] = []
        for (label, device, source, _), reply in zip(planned, (yield [each[-1] for each in planned]), strict=True):
            if rewrite := read(reply, rewriting.parse_rewrite, funnel, "duplex"):
                if reason := fault(source, rewrite.turns, label):
                    funnel[f"duplex/{reason}"] += 1
                else:
                    made.append({"turns": rewrite.turns, "label": label, "source": source, "devices": [device] * label})
        verdicts, kept = (yield [self.check(rewriting.FILTER, each["turns"]) for each in made]), []
        for each, reply in zip(made, verdicts, strict=True):
            flags = read(reply, partial(rewriting.parse_flags, each["label"]), funnel, "duplex_filter")
            funnel["duplex/flagged"] += bool(flags)
            kept += [each] * (flags == [])
        return kept


def _length(turns: Sequence[str]) -> int:
    return sum(map(len, turns)) // 4 + 15
