"""Sarcasm-R1's tables, and what its datasets' leaks are worth."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean, stdev
from typing import Any

from deadpan.display import percent
from deadpan.records import SPLITS
from deadpan.report.published import R1_TABLE_2, R1_TABLE_3, R1_TABLE_4, published_name
from deadpan.report.table import TEST_HEADER, TEST_NOTE, Table, cell, test_cells
from deadpan.studies import DISTRIBUTED, LEAKY, TABLE_2

_ARMS = {"zero_shot": "0-shot", "five_shot": "5-shot", "fine_tuned": "SFT"}


def table_1(audit: Mapping[str, Any], lengths: Mapping[str, Any]) -> Table:
    def row(name: str, at: Mapping[str, Any]) -> list[str]:
        paper = "{train:,} / {test:,}, {words}, {sarcastic:.1%}".format(**at["paper"]) if at["paper"] else "-"
        own = lengths.get(name, {})
        words = " / ".join(f"{count:.1f}" for count in own.get("words", [])) or "-"
        words += " [{} / {} / {}]".format(*own["published"]) if own.get("published") else ""
        return [
            name,
            *(f"{at['rows'][split]:,}" for split in SPLITS),
            f"{at['words']:.1f}",
            f"{at['sarcastic']:.1%}",
            *[words] * bool(lengths),
            paper,
        ]

    header = [
        "dataset",
        *SPLITS,
        "words",
        "sarcastic",
        *["words of reasoning"] * bool(lengths),
        "published train / test, words, sarcastic",
    ]
    return Table("r1_table_1", "Table 1: the data, as prepared", header, [row(*item) for item in audit.items()])


def table_2(study: Mapping[str, Any]) -> Iterator[Table]:
    datasets = [name for name in TABLE_2 if any(name in result["scores"] for result in study["results"])]
    others = {
        name for at in study["results"] if at["kind"] == "llm" and at["arm"] == "five_shot" for name in at["scores"]
    }
    rows = []
    for dataset in [*datasets, *sorted(others - set(TABLE_2))]:
        for result in study["results"]:
            if result["kind"] == "encoder" and result["arm"] != dataset:
                continue
            system = " ".join(
                dict.fromkeys([result["name"], "" if result["kind"] == "encoder" else result["arm"]])
            ).strip()
            if at := result["scores"].get(dataset):
                theirs, paper = _counterpart(result), list[float | None]([None, None])
                if theirs and dataset in TABLE_2:
                    paper = R1_TABLE_2[theirs][2 * TABLE_2.index(dataset) :][:2]
                scores = (cell(at[key], own) for key, own in zip(("accuracy", "macro_f1"), paper, strict=True))
                rows.append(
                    [
                        dataset,
                        system,
                        _short(result["model"]),
                        str(at["n"]),
                        *scores,
                        str(at["unparsed"]),
                        theirs or "-",
                    ]
                )
            elif result["not_run"]:
                rows.append([dataset, system, _short(result["model"]), "-", "not run", "not run", "-", "-"])
    yield Table(
        "r1_table_2",
        f"Table 2: systems on the {study['split']} splits",
        ["dataset", "system", "model", "n", "accuracy", "macro-F1", "unparsed", "[published for]"],
        rows,
        "Rows with a smaller n are scored on a sample. An unparsed reply counts as wrong. The published Sarcasm-R1 is "
        "a 7B model, and its text may have been cleaned differently or not at all.",
    )
    yield Table(
        "r1_table_2_published",
        "Table 2 as published: accuracy / macro-F1",
        ["system", *TABLE_2],
        [
            [name, *(f"[{own[n]} / {own[n + 1]}]" if own[n] else "-" for n in range(0, len(own), 2))]
            for name, own in R1_TABLE_2.items()
        ],
        "Quoted, not run. Compare on accuracy: some of these macro-F1 scores cannot go with their accuracy on a "
        "balanced test set.",
    )


def leakage(study: Mapping[str, Any], audit: Mapping[str, Any]) -> Table:
    rows = []
    for dataset in (name for name in LEAKY if name in audit):
        for result in study["results"]:
            if result["kind"] == "encoder" and result["arm"].removesuffix(DISTRIBUTED) == dataset:
                trained = "as distributed" if result["arm"].endswith(DISTRIBUTED) else "cleaned"
                scores = (result["scores"].get(name, {}).get("accuracy") for name in (dataset + DISTRIBUTED, dataset))
                rows.append([dataset, f"{result['name']}, trained {trained}", *map(cell, scores)])
        for rule in ("hashtag", "lookup"):
            rows.append(
                [dataset, f"{rule} rule", *(percent(audit[dataset][when][rule]) for when in ("before", "after"))]
            )
    return Table(
        "leakage",
        "Accuracy on test text as distributed and as cleaned",
        ["dataset", "system", "as distributed", "cleaned"],
        rows,
        "As distributed, Ghosh keeps its label hashtags and repeats test tweets in training, and SemEval's gold file "
        "keeps its hashtags. Sarcasm-R1 does not say which text it used, and we do not know.",
    )


def tables_3_and_4(ablation: Mapping[str, Any]) -> Iterator[Table]:
    groups = defaultdict(list)
    for run in ablation["runs"]:
        groups[run["dataset"], run["arm"]].append(run)
    rows, by_seed = [], []
    seeds = sorted({run["seed"] for run in ablation["runs"]})
    for (dataset, arm), runs in sorted(groups.items(), key=lambda item: item[0][0]):
        cells = []
        for offset, key in enumerate(("accuracy", "macro_f1")):
            values = [run[key] for run in runs]
            spread = f" ± {percent(stdev(values))}" if len(values) > 1 else ""
            known = arm in R1_TABLE_3 and dataset in TABLE_2
            paper = f" [{R1_TABLE_3[arm][2 * TABLE_2.index(dataset) + offset]}]" if known else ""
            cells.append(percent(fmean(values)) + spread + paper)
        rows.append(
            [dataset, arm, str(len(runs)), str(runs[0]["n"]), *cells, str(sum(run["unparsed"] for run in runs))]
        )
        found = {run["seed"]: percent(run["accuracy"]) for run in runs}
        by_seed.append([dataset, arm, *(found.get(seed, "failed") for seed in seeds)])
    yield Table(
        "r1_table_3",
        f"Table 3: {_short(ablation['model'])} without each reward",
        ["dataset", "arm", "seeds", "n", "accuracy", "macro-F1", "unparsed"],
        rows,
        "The mean and standard deviation over seeds. The published figures are a 7B model's."
        + f" These runs failed, and are left out: {', '.join(ablation['failed'])}." * bool(ablation["failed"]),
    )
    yield Table("r1_table_4_seeds", "Table 4: accuracy by seed", ["dataset", "arm", *map(str, seeds)], by_seed)

    def paper_test(test: Mapping[str, Any]) -> str:
        same = (test["a"], test["b"]) == ("without_language", "without_emotion") and test["dataset"] in R1_TABLE_4
        return "[t = {}, p = {}]".format(*R1_TABLE_4[test["dataset"]]) if same else "-"

    tests = [[test["dataset"], *test_cells(test), paper_test(test)] for test in ablation["tests"]]
    yield Table("r1_table_4", "Table 4: tests on accuracy", ["dataset", *TEST_HEADER, "published"], tests, TEST_NOTE)


def figure_4(models: Mapping[str, Mapping[str, Any]]) -> Table:
    rows = []
    for dimension, kinds in models.items():
        for kind, at in kinds.items():
            (k, most), early = (
                list(at["accuracy"].items())[-1],
                next(own for own in at["adaptive"] if own["confidence"] == 0.9),
            )
            figures = (
                cell(at["accuracy"]["1"]),
                f"{cell(most)} at K = {k}",
                f"{cell(early)} with {early['votes']:.1f} votes",
            )
            rows.append([dimension, kind, str(at["n"]), *figures, cell(at["text_blind"])])
    header = ["reward model", "pairs", "n", "one vote", "all votes", "stopping at 90% confidence", "text-blind judge"]
    return Table("r1_figure_4", "Figure 4: accuracy against votes", header, rows)


def _counterpart(result: Mapping[str, Any]) -> str | None:
    name = published_name(result["model"]) or ""
    if result["name"] == "reasoner":
        return "Sarcasm-R1"
    theirs = (
        name.partition("-")[0]
        if result["kind"] == "encoder"
        else f"{name.partition(' ')[0]} {_ARMS.get(result['arm'])}"
    )
    return theirs if theirs in R1_TABLE_2 else None


def _short(model: str) -> str:
    return model.rpartition("/")[2]
