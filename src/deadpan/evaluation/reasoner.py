"""Score a reasoner on every prepared dataset, and store each prediction."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadpan.evaluation.held_out import answers_by_id, held_out, write_predictions
from deadpan.metrics import evaluate, quotations_found
from deadpan.policy.reasoner import Reasoner
from deadpan.records import Journal, Metrics, write_json, write_jsonl

if TYPE_CHECKING:
    from deadpan.config.params import Evaluation


def score_reasoner(
    *,
    system: str,
    settings: Evaluation,
    prepared: Path,
    model: Path,
    predictions: Path,
    replies: Path,
    report: Path,
    server: str | None,
    journal: Journal,
) -> Metrics:
    reasoner = Reasoner(model, settings.batch_size, server=server)
    scored = held_out(prepared, settings.split, settings.max_rows)
    answer_to = answers_by_id(
        reasoner, [row for rows, _ in scored.values() for row in rows], 4 * settings.batch_size, journal
    )
    results: dict[str, dict[str, Any]] = {}
    metrics: Metrics = {}
    for name, (rows, about) in scored.items():
        own = [answer_to[row.id] for row in rows]
        predicted = [answer.label for answer in own]
        found = [
            present
            for row, answer in zip(rows, own, strict=True)
            for present in quotations_found((answer.reasoning or {}).values(), row.turns)
        ]
        results[name] = {
            **about,
            "trained_on": name in reasoner.manifest.datasets,
            **evaluate([row.label for row in rows], predicted),
            "quotations": len(found),
            "quotations_in_text": sum(found),
        }
        write_predictions(predictions, name, rows, own)
        write_jsonl(
            replies / f"{name}.jsonl", ({"id": row.id, "text": row.text, **vars(answer_to[row.id])} for row in rows)
        )
        metrics |= {f"{system}/{name}/{key}": results[name][key]["value"] for key in ("accuracy", "macro_f1")}

    def total(key: str) -> int:
        return sum(result[key] for result in results.values())

    metrics[f"{system}/parse_rate"] = 1 - total("unparsed") / total("n")
    if total("quotations"):
        metrics[f"{system}/quotations_in_text"] = total("quotations_in_text") / total("quotations")
    write_json(report, results)
    return metrics
