"""RedSD's Table 4: how good the counterfactuals are without guidance, with it, and after a person's revision."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from deadpan.llm.client.jobs import Funnel, Job, Work, open_asker, read
from deadpan.llm.client.messages import Request
from deadpan.prompts import rewriting
from deadpan.records import Example, Journal, Metrics, write_json, write_jsonl
from deadpan.synthesis.review import RATINGS, Decisions, item_name, read_entries
from deadpan.synthesis.rewriter import Rewriter
from deadpan.synthesis.sources import exemplars, place, sarcastic_rows

if TYPE_CHECKING:
    from deadpan.config.synthesis import Access, CounterfactualSynthesis, Llm, Quality

_MEASURES = ("label_flip_rate", "plausibility", "context_adequacy", "bertscore")
PUBLISHED = {  # rated by two people; their BERTScore model is not stated
    "regular": (0.62, 4.45, 4.45, 0.943),
    "rhetoric_guided": (0.70, 4.59, 4.53, 0.940),
    "revised": (0.86, 4.56, 4.40, 0.951),
}
_QUESTIONS = ("sarcastic", "plausibility", "adequacy")


def rate_counterfactuals(
    *,
    enabled: bool,
    writer: Llm,
    critic: Llm,
    sources: CounterfactualSynthesis,
    settings: Quality,
    access: Access,
    replies: Path,
    prepared: Path,
    own: Path,
    review: Path,
    out: Path,
    report: Path,
    journal: Journal,
) -> Metrics:
    funnel: Funnel = Counter()
    items, calls = [], 0
    if enabled:
        with open_asker(access, replies) as asker:
            work = quality_work(writer, critic, sources, settings, prepared, own, review)
            items, calls = [item for made in asker.run(work, funnel) for item in made], asker.calls
    if items:
        from deadpan.synthesis.bertscore import bertscores

        texts = [(" ".join(item["turns"]), " ".join(item["original"])) for item in items]
        for item, score in zip(items, bertscores(settings.scorer, settings.scorer_layer, texts), strict=True):
            item["bertscore"] = score
    by_people: dict[str, dict[str, Any]] = defaultdict(dict)
    for entry in read_entries(review / RATINGS):
        by_people[entry["item"]][entry["reviewer"]] = entry
    table: dict[str, Any] = {}
    for name, published in PUBLISHED.items():
        mine = [item for item in items if item["setting"] == name]
        table[name] = {
            "n": len(mine),
            "bertscore": fmean(item["bertscore"] for item in mine) if mine else None,
            "model_rated": _means([item["model_rating"] for item in mine if item["model_rating"]]),
            "people_rated": _means([rating for item in mine for rating in by_people[item["item"]].values()]),
            "published": dict(zip(_MEASURES, published, strict=True)),
        }
    kappas = agreement([by_people[name] for name in dict.fromkeys(item["item"] for item in items)])
    about = {"critic": critic.model, "scorer": f"{settings.scorer.name}, layer {settings.scorer_layer}"}
    write_jsonl(out, items)
    write_json(report, {"settings": table, "kappa": kappas, **about, "funnel": dict(sorted(funnel.items()))})
    rated = {
        f"{name}/{by}/{key}": value
        for name, at in table.items()
        for by in ("model_rated", "people_rated")
        for key, value in at[by].items()
    }
    return {
        "new_calls": calls,
        **rated,
        **{f"{name}/bertscore": at["bertscore"] for name, at in table.items() if at["n"]},
    }


def quality_work(
    writer: Llm,
    critic: Llm,
    sources: CounterfactualSynthesis,
    settings: Quality,
    prepared: Path,
    own: Path,
    review: Path,
) -> Work[Example, list[dict[str, Any]]]:
    rewriter = Rewriter(writer, critic, exemplars(prepared), Decisions(review), passes=0)
    rows = sorted(sarcastic_rows(prepared, own, sources), key=place)[: settings.samples]
    return Work("RedSD's Table 4", rows, partial(_job, rewriter), partial(_forecast, rewriter), [writer, critic])


def agreement(by_item: Sequence[Mapping[str, Mapping[str, Any]]]) -> list[dict[str, Any]]:
    """Cohen's kappa for each two reviewers, on the items that both rated."""
    found = []
    for reviewers in combinations(sorted({name for ratings in by_item for name in ratings}), 2):
        if both := [[ratings[name] for name in reviewers] for ratings in by_item if set(reviewers) <= set(ratings)]:
            kappas = {key: cohen_kappa([(one[key], other[key]) for one, other in both]) for key in _QUESTIONS}
            found.append({"reviewers": reviewers, "n": len(both), **kappas})
    return found


def cohen_kappa(answers: Sequence[tuple[int, int]]) -> float | None:
    """None if both gave one and the same answer throughout, which leaves nothing to agree on beyond chance."""
    from sklearn.metrics import cohen_kappa_score

    return (
        float(cohen_kappa_score(*zip(*answers, strict=True)))
        if len({each for pair in answers for each in pair}) > 1
        else None
    )


def _job(rewriter: Rewriter, row: Example, funnel: Funnel) -> Job[list[dict[str, Any]]]:
    marks = yield from rewriter.mark(row, funnel)
    replies = yield [rewriter.regular(row), *([rewriter.guided(row, marks)] if marks else [])]
    parsers = {"regular": rewriting.parse_rewrite, "rhetoric_guided": rewriting.parse_guided}
    rewrites = {name: read(reply, parsers[name], funnel, name) for name, reply in zip(parsers, replies, strict=False)}
    versions = {name: rewrite.turns for name, rewrite in rewrites.items() if rewrite}
    if revised := _revised(row, versions.get("rhetoric_guided"), rewriter.decisions):
        versions["revised"] = revised
    ratings = yield [rewriter.check(rewriting.RATE, turns) for turns in versions.values()]
    return [
        {
            "item": item_name("rating", row.turns, turns),
            "setting": name,
            "original": row.turns,
            "turns": turns,
            "model_rating": read(reply, rewriting.parse_rating, funnel, "ratings"),
        }
        for (name, turns), reply in zip(versions.items(), ratings, strict=True)
    ]


def _revised(row: Example, guided: list[str] | None, decisions: Decisions) -> list[str] | None:
    """What a person wrote or passed: in review here, or for the dataset. No person saw the starter corpus's twins."""
    if guided and decisions.status("counterfactual", row.turns, guided) == "accepted":
        return guided
    released = None if row.annotations["dataset"] == "starter" else row.annotations.get("twin")
    return decisions.rewrite("counterfactual", row.turns) or released


def _forecast(rewriter: Rewriter, row: Example) -> list[Request]:
    return [*rewriter.guided_forecast(row), rewriter.regular(row), *[rewriter.check(rewriting.RATE, row.turns)] * 3]


def _means(ratings: Sequence[Mapping[str, Any]]) -> Metrics:
    if not ratings:
        return {"n": 0}
    sarcastic, plausibility, adequacy = (fmean(rating[key] for rating in ratings) for key in _QUESTIONS)
    return {"n": len(ratings), **dict(zip(_MEASURES, (1 - sarcastic, plausibility, adequacy), strict=False))}
