"""What a flow prints about synthesis: the funnels, Sarcasm-R1's Table 1 and RedSD's Table 4."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from deadpan.display import percent, print_table
from deadpan.records import read_json


def print_synthesis(reports: Path, done: Collection[str]) -> None:
    if "synthesize_dialogues" in done:
        _print_funnel("RedSD's augmentation", read_json(reports / "dialogues.json"))
    if "rate_counterfactuals" in done:
        _print_quality(read_json(reports / "quality.json"))
    if "synthesize_reasoning" in done:
        report = read_json(reports / "reasoning.json")
        _print_funnel("Sarcasm-Reason", report)
        print_table(
            "Mean words of language / context / emotion reasoning (Table 1)",
            ["dataset", "rows", "synthesized", "published"],
            (
                [
                    name,
                    str(at["rows"]),
                    *(" / ".join(f"{n:.1f}" for n in at[key] or []) for key in ("words", "published")),
                ]
                for name, at in report["lengths"].items()
            ),
        )


def _print_funnel(title: str, report: Mapping[str, Any]) -> None:
    stages = defaultdict(list)
    for key, count in (report["funnel"] | report["gate"]).items():
        stage, _, outcome = key.rpartition("/")
        if count:
            stages[stage].append(f"{count:,} {outcome.replace('_', ' ')}")
    print(f"\n{title}")
    for stage, outcomes in stages.items():
        print(f"  {stage.replace('_', ' ')}: {', '.join(outcomes)}")


def _print_quality(report: Mapping[str, Any]) -> None:
    def rated(at: Mapping[str, float]) -> str:
        if "label_flip_rate" not in at:
            return "-"
        size = f" (n={at['n']})" if "n" in at else ""
        return f"{percent(at['label_flip_rate'])} / {at['plausibility']:.2f} / {at['context_adequacy']:.2f}{size}"

    print_table(
        "Counterfactuals (Table 4): label flips in % / plausibility / context adequacy",
        ["setting", "model-rated", "rated by people", "published", "BERTScore", "published"],
        (
            [
                name.replace("_", "-"),
                *(rated(at[by]) for by in ("model_rated", "people_rated", "published")),
                percent(at["bertscore"]) if at["n"] else "-",
                percent(at["published"]["bertscore"]),
            ]
            for name, at in report["settings"].items()
        ),
    )
    for each in report["kappa"]:
        kappas = (f"{key} {'undefined' if each[key] is None else round(each[key], 2)}" for key in list(each)[2:])
        print(f"Cohen's kappa, {' and '.join(each['reviewers'])} on {each['n']} items: {', '.join(kappas)}")
