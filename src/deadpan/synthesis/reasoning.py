"""Sarcasm-Reason (Sarcasm-R1, section 3.3): a positive reasoning for each row, and negatives that a panel confirms.

The paper's panel sees random pairings. Here the order also alternates from judge to judge, so that a panel which
favours one position passes nothing. Flipped-label negatives are ours.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadpan.data.leaks import held_out_rows
from deadpan.llm.client.jobs import Funnel, Job, Work, open_asker, read
from deadpan.llm.client.messages import Request
from deadpan.prompts import teacher
from deadpan.records import DIMENSIONS, Example, Journal, Metrics, write_json, write_jsonl
from deadpan.synthesis.gates import Sieve, gate_reasoning
from deadpan.synthesis.review import Decisions
from deadpan.synthesis.sources import training_rows

if TYPE_CHECKING:
    from deadpan.config.synthesis import Access, Llm, ReasoningSynthesis

# Table 1's mean words of language, context and emotion reasoning, as published.
PUBLISHED_LENGTHS = {
    "ghosh": (67.6, 78.5, 69.2),
    "sarc": (66.6, 86.9, 70.4),
    "iac_v2": (74.8, 85.0, 73.9),
    "isarcasm": (64.1, 77.4, 66.4),
    "semeval": (68.5, 79.7, 66.4),
}
_SECTION_TOKENS, _JUDGEMENT_TOKENS = 100, 60  # the published sections have about 75 words
_GATED_AT_ONCE = 2000  # rows


def synthesize_reasoning(
    *,
    enabled: bool,
    writer: Llm,
    panel: list[Llm],
    settings: ReasoningSynthesis,
    access: Access,
    replies: Path,
    prepared: Path,
    review: Path,
    out: Path,
    report: Path,
    quarantine: Path,
    page: Path,
    journal: Journal,
) -> Metrics:
    funnel: Funnel = Counter()
    words: dict[str, Counter[str]] = defaultdict(Counter)
    decisions, sieve = Decisions(review), Sieve()

    def passing() -> Iterable[Example]:
        held_out = {row.group for _, row in held_out_rows(prepared)}
        with open_asker(access, replies) as asker:
            results = filter(None, asker.run(reasoning_work(writer, panel, settings, prepared), funnel))
            while chunk := [_reviewed(row, decisions, funnel) for row in islice(results, _GATED_AT_ONCE)]:
                for row in gate_reasoning(sieve, chunk, held_out, len(panel)):
                    own = row.annotations
                    words[own["dataset"]].update(
                        {name: len(own["reason"][name].split()) for name in DIMENSIONS}, rows=1
                    )
                    funnel.update(["positives/kept", *(f"pairs/kept_{pair['strategy']}" for pair in own["pairs"])])
                    funnel["pairs/kept"] += len(own["pairs"])
                    funnel["pairs/kept_unreviewed"] += sum(pair["review"] == "unreviewed" for pair in own["pairs"])
                    yield row
            funnel["new_calls"] = asker.calls

    write_jsonl(out, passing() if enabled else [])
    calls = funnel.pop("new_calls", 0)  # not in the report, which must not depend on what was cached
    lengths = {
        name: {
            "rows": own["rows"],
            "words": [own[key] / own["rows"] for key in DIMENSIONS],
            "published": PUBLISHED_LENGTHS.get(name),
        }
        for name, own in words.items()
    }
    write_json(report, {"funnel": dict(sorted(funnel.items())), "lengths": lengths, "gate": sieve.metrics})
    sieve.write(quarantine, page)
    if enabled and not funnel["pairs/kept"]:
        journal.note("No synthesized pair passed the panel and the gate. reports/synthesis/reasoning.json says why.")
    return {"new_calls": calls, **funnel, **sieve.metrics}


def reasoning_work(
    writer: Llm, panel: list[Llm], settings: ReasoningSynthesis, prepared: Path
) -> Work[Example, Example | None]:
    rows = training_rows(prepared, settings.datasets)
    job, forecast = partial(_job, writer, panel, settings), partial(_forecast, writer, panel, settings)
    return Work("Sarcasm-Reason", rows, job, forecast, [writer, *panel])


def _job(
    writer: Llm, panel: list[Llm], settings: ReasoningSynthesis, row: Example, funnel: Funnel
) -> Job[Example | None]:
    prompts = [teacher.reasoning_prompt(row, strategy) for strategy in (None, *settings.negatives)]
    first, *rest = yield [_ask(writer, prompt, 3 * _SECTION_TOKENS) for prompt in prompts]
    if not (positive := read(first, teacher.parse_reasoning, funnel, "positives")):
        return None
    pairs: list[dict[str, Any]] = []
    for strategy, prompt, reply in zip(settings.negatives, prompts[1:], rest, strict=True):
        for dimension, worse in (read(reply, teacher.parse_reasoning, funnel, "negatives") or {}).items():
            funnel["pairs/made"] += 1
            if worse.casefold() == positive[dimension].casefold():
                funnel["pairs/identical"] += 1
                continue
            about = {"strategy": strategy, "modification": prompt.modification}
            pairs.append({"dimension": dimension, "worse": worse, **about, "better_shown_first": []})

    for number, judge in enumerate(panel, 1):
        asked = []
        for pair in pairs:
            sides = (positive[pair["dimension"]], pair["worse"])
            pair["better_shown_first"].append(leads := (teacher.pick(2, "order", *sides) + number) % 2 == 0)
            prompt = teacher.panel_prompt(row.turns, pair["dimension"], *(sides if leads else sides[::-1]))
            asked.append(_ask(judge, prompt, _JUDGEMENT_TOKENS))
        standing = []
        for pair, reply in zip(pairs, (yield asked), strict=True):
            better = int(not pair["better_shown_first"][-1])
            if not (judgement := read(reply, teacher.parse_judgement, funnel, f"judge_{number}")):
                continue
            if judgement.better != better:
                funnel[f"judge_{number}/wrong"] += 1
                continue
            if judgement.fits_either_order and "strength" not in pair:
                pair |= {"strength": judgement.clauses[better], "flaw": judgement.clauses[1 - better]}
            standing.append(pair)
        pairs = standing
    funnel["pairs/unanimous"] += len(pairs)
    funnel["pairs/without_rationale"] += sum("strength" not in pair for pair in pairs)
    # The positive stays even if none of its pairs does: it is still the policy's default reasoning.
    added = {"teacher": writer.model, "reason": positive, "pairs": [pair for pair in pairs if "strength" in pair]}
    return replace(row, annotations=row.annotations | added)


def _forecast(writer: Llm, panel: list[Llm], settings: ReasoningSynthesis, row: Example) -> list[Request]:
    prompts = [teacher.reasoning_prompt(row, strategy) for strategy in (None, *settings.negatives)]
    comparison = teacher.panel_prompt(row.turns, "context", *["x" * 4 * _SECTION_TOKENS] * 2)
    votes = [
        [_ask(judge, comparison, _JUDGEMENT_TOKENS)] * len(DIMENSIONS) * len(settings.negatives) for judge in panel
    ]
    return [
        *(_ask(writer, prompt, 3 * _SECTION_TOKENS) for prompt in prompts),
        *(vote for own in votes for vote in own),
    ]


def _ask(llm: Llm, prompt: teacher.Prompt, expected_tokens: int) -> Request:
    return Request(llm, prompt.instruction, prompt.message, expected_tokens)


def _reviewed(row: Example, decisions: Decisions, funnel: Funnel) -> Example:
    reason, pairs = row.annotations["reason"], []
    rewritten = {name: text for name in DIMENSIONS if (text := decisions.rewrite("pair", [*row.turns, name]))}
    for pair in row.annotations["pairs"]:
        name = pair["dimension"]
        status = decisions.status("pair", [*row.turns, name], [reason[name], pair["worse"]])
        funnel["pairs/rejected_in_review"] += status == "rejected"
        pairs += [pair | {"review": status}] * (status != "rejected")
    reason = reason | {name: " ".join(lines) for name, lines in rewritten.items()}
    return replace(row, annotations=row.annotations | {"reason": reason, "pairs": pairs})
