"""From stored predictions to the figures of the experiments and the ablation. Nothing here runs a model."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from deadpan.evaluation.arms import devices_of
from deadpan.evaluation.plots import plot_ablation, plot_lengths
from deadpan.evaluation.significance import compare_arms, corrected
from deadpan.metrics import evaluate, evaluate_seeds
from deadpan.records import DEVICES, Example, Journal, Metrics, read_examples, read_jsonl, write_json
from deadpan.studies import TABLE_8

Trial = Mapping[str, Any]  # its system, kind, name, model, arm, seed and, unless it ran, why not
Rows = list[dict[str, Any]]


def gather_experiments(
    *,
    trials: Sequence[Trial],
    split: str,
    prepared: Path,
    report: Path,
    headlines: Path,
    plot: Path,
    journal: Journal,
    **folders: Path,
) -> Metrics:
    redsd = {row.id: row for row in read_examples(prepared / "redsd" / f"{split}.jsonl", missing_ok=True)}
    stored = {system: _stored(folder) for system, folder in folders.items()}
    groups = defaultdict(list)
    for trial in trials:
        if not trial.get("extra"):
            groups[trial["name"], trial["arm"]].append(trial)
    results, metrics, wrong = [], {}, {}
    for (name, arm), own in groups.items():
        ran = [trial for trial in own if trial["system"] in stored]
        result: dict[str, Any] = {key: own[0][key] for key in ("kind", "name", "model", "arm")}
        result |= {"systems": [trial["system"] for trial in ran], "scores": {}}
        result |= {"not_run": next((trial["not_run"] for trial in own if trial not in ran), None)}
        for dataset in stored[ran[0]["system"]] if ran else ():
            runs = [stored[trial["system"]][dataset] for trial in ran]
            found = evaluate_seeds(_column(runs[0], "label"), [_column(run, "predicted") for run in runs])
            result["scores"][dataset] = found
            metrics[f"{name}/{arm}/{dataset}/macro_f1"] = found["macro_f1"]["value"]
            if dataset == "redsd":
                result["devices"] = _by_device(runs, redsd)
                if arm in ("without_dca", "zero_shot"):
                    wrong[name] = (result["kind"], _mostly_wrong(runs))
        results.append(result)
    tests = [
        test for name in dict.fromkeys(trial["name"] for trial in trials) for test in _table_8(name, trials, stored)
    ]
    every = [row for path in sorted((prepared / "redsd").glob("*.jsonl")) for row in read_examples(path)]
    lengths = [[len(" ".join(row.turns).split()) for row in every if row.label == label] for label in (0, 1)]
    plot_lengths(lengths, plot)
    write_json(
        report,
        {
            "split": split,
            "results": results,
            "table_8_tests": tests,
            "shared_errors": _shared_errors(wrong),
            "mean_words": [fmean(own) for own in lengths if own],
        },
    )
    write_json(headlines, metrics)
    return metrics


def gather_ablation(
    *, trials: Sequence[Trial], report: Path, headlines: Path, plot: Path, journal: Journal, **folders: Path
) -> Metrics:
    runs, accuracy = [], defaultdict[str, Any](lambda: defaultdict(dict))
    for trial in trials:
        for dataset, rows in _stored(folders[trial["system"]]).items() if trial["system"] in folders else ():
            found = evaluate(_column(rows, "label"), _column(rows, "predicted"))
            run = {"arm": trial["arm"], "dataset": dataset, "seed": trial["seed"], "system": trial["system"]}
            runs.append(run | {key: found[key]["value"] for key in ("accuracy", "macro_f1")})
            runs[-1] |= {key: found[key] for key in ("n", "unparsed")}
            accuracy[dataset][trial["arm"]][trial["seed"]] = runs[-1]["accuracy"]
    arms = dict.fromkeys(trial["arm"] for trial in trials)
    pairs = [("without_language", "without_emotion"), *((arm, "full") for arm in arms if arm != "full")]
    tests = corrected([test for name, own in accuracy.items() for test in compare_arms(own, pairs, dataset=name)])
    failed = [trial["system"] for trial in trials if trial["system"] not in folders]
    write_json(report, {"model": trials[0]["model"], "runs": runs, "tests": tests, "failed": failed})
    plot_ablation(accuracy, plot)
    metrics = {
        f"{arm}/{dataset}/accuracy": fmean(by_seed.values())
        for dataset, own in accuracy.items()
        for arm, by_seed in own.items()
    }
    metrics |= {f"{test['a']}_vs_{test['b']}/{test['dataset']}/p_holm": test["p_holm"] for test in tests}
    write_json(headlines, metrics)
    return metrics


def _table_8(name: str, trials: Sequence[Trial], stored: Mapping[str, Mapping[str, Rows]]) -> list[dict[str, Any]]:
    """Each arm against RedSD as released, on macro-F1, with the extra seeds too."""
    scores: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for trial in trials:
        if trial["name"] == name and trial["arm"] in TABLE_8 and trial["system"] in stored:
            rows = stored[trial["system"]]["redsd"]
            found = evaluate(_column(rows, "label"), _column(rows, "predicted"))
            scores[trial["arm"]][trial["seed"]] = found["macro_f1"]["value"]
    pairs = [*((arm, "without_dca") for arm in TABLE_8 if arm != "without_dca"), ("irony_only", "random_subset")]
    return corrected(compare_arms(scores, pairs, dataset="redsd", name=name))


def _by_device(runs: Sequence[Rows], redsd: Mapping[str, Example]) -> dict[str, Any]:
    found = {}
    for device in DEVICES:
        rows = [row for run in runs for row in run if device in devices_of(redsd[row["id"]])]
        if flagged := [row["predicted"] == 1 for row in rows if row["label"]]:
            right = fmean(row["predicted"] == row["label"] for row in rows)
            found[device] = {"n": len(rows) // len(runs), "accuracy": right, "sarcastic_recall": fmean(flagged)}
    return found


def _mostly_wrong(runs: Sequence[Rows]) -> set[str]:
    misses = Counter(row["id"] for run in runs for row in run if row["predicted"] == 1 - row["label"])
    return {id_ for id_, count in misses.items() if 2 * count > len(runs)}


def _shared_errors(wrong: Mapping[str, tuple[str, set[str]]]) -> dict[str, Any]:
    shared = {}
    for title, kinds in {"encoders": ["encoder"], "llms": ["llm"], "all": ["encoder", "llm"]}.items():
        own = {name: ids for name, (kind, ids) in wrong.items() if kind in kinds}
        if {wrong[name][0] for name in own} == set(kinds):
            shared[title] = {"systems": list(own), "ids": sorted(set.intersection(*own.values()))}
    return shared


def _stored(folder: Path) -> dict[str, Rows]:
    return {path.stem: read_jsonl(path) for path in sorted(folder.glob("*.jsonl"))}


def _column(rows: Rows, key: str) -> list[Any]:
    return [row[key] for row in rows]
