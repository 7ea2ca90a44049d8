"""The step that turns RedSD's counterfactual and duplex rewrites into gated training rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadpan.llm.client.jobs import Funnel, Work, open_asker
from deadpan.preprocessing import tidy
from deadpan.records import Example, Journal, Metrics, write_json, write_jsonl
from deadpan.synthesis.gates import Sieve, gate_dialogues
from deadpan.synthesis.review import Decisions
from deadpan.synthesis.rewriter import Family, Rewriter
from deadpan.synthesis.sources import exemplars, sarcastic_rows

if TYPE_CHECKING:
    from deadpan.config.synthesis import Access, CounterfactualSynthesis, Llm


def synthesize_dialogues(
    *,
    enabled: bool,
    writer: Llm,
    critic: Llm,
    settings: CounterfactualSynthesis,
    access: Access,
    replies: Path,
    prepared: Path,
    own: Path,
    review: Path,
    out: Path,
    candidates: Path,
    report: Path,
    quarantine: Path,
    page: Path,
    journal: Journal,
) -> Metrics:
    funnel: Funnel = Counter()
    families, rows, calls, sieve = [], [], 0, Sieve()
    if enabled:
        with open_asker(access, replies) as asker:
            families = list(asker.run(dialogue_work(writer, critic, settings, prepared, own, review), funnel))
            calls = asker.calls
        rows = gate_dialogues(sieve, [row for family in families for row in _rows(family)], prepared)
    made = [(family, family.counterfactual) for family in families if family.counterfactual]
    funnel.update(f"{row.annotations['origin']}/kept" for row in rows)
    funnel.update(f"counterfactuals/{each['review']}" for _, each in made)
    waiting = sum(each["review"] == "unreviewed" and bool(each["flags"]) for _, each in made)
    write_jsonl(out, rows)
    write_jsonl(candidates, ({**_about(family), "original": family.parent.turns, **each} for family, each in made))
    write_json(report, {"funnel": dict(sorted(funnel.items())), "gate": sieve.metrics})
    sieve.write(quarantine, page)
    if waiting:
        journal.note(f"{waiting} flagged counterfactuals stay out of training until reviewed: `deadpan review export`.")
    return {"new_calls": calls, **funnel, **sieve.metrics}


def dialogue_work(
    writer: Llm, critic: Llm, settings: CounterfactualSynthesis, prepared: Path, own: Path, review: Path
) -> Work[Example, Family]:
    rewriter = Rewriter(writer, critic, exemplars(prepared), Decisions(review), settings.duplex_passes)
    # Rows of one device share their exemplars, and so the opening of their prompts.
    rows = sorted(sarcastic_rows(prepared, own, settings), key=lambda row: row.annotations.get("devices", [])[:1])
    return Work("RedSD's augmentation", rows, rewriter.job, rewriter.forecast, [writer, critic])


def _about(family: Family) -> dict[str, Any]:
    parent = family.parent
    about = {"dataset": parent.annotations["dataset"], "parent": parent.id}
    if family.marks:
        marks = {"segments": family.marks.segments, "devices": family.marks.devices}
        about |= marks | {"model_labelled": [key for key in marks if not parent.annotations.get(key)]}
    return about


def _rows(family: Family) -> Iterator[Example]:
    """Children keep their parent's group, and with it their parent's split."""
    parent = family.parent

    def child(name: str, turns: list[str], label: int, **more: Any) -> Example:
        about = {"dataset": parent.annotations["dataset"], "parent": parent.id, "parent_turns": parent.turns, **more}
        return Example(f"{parent.id}-{name}", tidy(turns[-1]), list(map(tidy, turns[:-1])), label, parent.group, about)

    if parent.annotations.get("own"):  # a file of examples is in no prepared dataset
        known = {key: parent.annotations[key] for key in ("segments", "devices") if key in parent.annotations}
        yield replace(parent, annotations=known | _about(family) | {"origin": "examples", "parent_turns": parent.turns})
    if family.counterfactual and family.plain:
        review = family.counterfactual["review"]
        labelled = ["label"] * (review == "unreviewed")
        yield child("plain", family.plain, 0, origin="counterfactuals", review=review, model_labelled=labelled)
    for number, each in enumerate(family.duplex):
        about = {"origin": "duplex", "review": "unreviewed", "model_labelled": ["label", "devices"]}
        yield child(
            f"duplex-{number}", each["turns"], each["label"], **about, source=each["source"], devices=each["devices"]
        )
