"""RedSD's Tables 5 to 9."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from deadpan.display import percent
from deadpan.records import DEVICES, Example
from deadpan.report import published
from deadpan.report.published import published_name
from deadpan.report.table import TEST_HEADER, TEST_NOTE, Table, cell, test_cells
from deadpan.studies import TABLE_8

_COLUMNS = [
    "accuracy",
    *(f"{cls}_{key}" for cls in ("macro", "sarcastic", "plain") for key in ("f1", "precision", "recall")),
]
_TRAINED_ON = {"csc": "CSC", "mustard": "MUStARD", "without_dca": "RedSD"}
_EXAMPLES = 5

Result = Mapping[str, Any]


def redsd_tables(study: Mapping[str, Any], rows: Mapping[str, Example]) -> Iterator[Table]:
    encoders = [result for result in study["results"] if result["kind"] == "encoder"]
    crossed = [result for result in encoders if result["arm"] in _TRAINED_ON and result["scores"]]
    yield _table_5(
        [own for own in study["results"] if own["arm"] in ("full", "without_dca", "zero_shot", "joint", "grpo")]
    )
    yield from _table_6(crossed)
    yield _table_7(crossed)
    yield _table_8([result for result in encoders if result["arm"] in TABLE_8])
    tests = [[test["name"], *test_cells(test)] for test in study["table_8_tests"]]
    yield Table("redsd_table_8_tests", "Table 8: tests on macro-F1", ["encoder", *TEST_HEADER], tests, TEST_NOTE)
    errors = [
        [
            f"{', '.join(at['systems'])}: {len(at['ids'])} in all",
            "yes" if rows[id_].label else "no",
            " / ".join(rows[id_].turns),
        ]
        for at in study["shared_errors"].values()
        for id_ in at["ids"][:_EXAMPLES]
        if id_ in rows
    ]
    yield Table(
        "redsd_table_9",
        "Table 9: errors that systems share",
        ["wrong in each of", "sarcastic", "dialogue"],
        errors,
        "An encoder is wrong if most of its seeds are. An unparsed reply is not counted as an error here.",
    )


def _table_5(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        system = [result["name"], result["arm"], str(len(result["systems"]))]
        same = result["arm"] in ("full", "zero_shot")  # the published encoders had duplex data
        paper = published.REDSD_TABLE_5.get(published_name(result["model"]) or "", []) if same else []
        if at := result["scores"].get("redsd"):
            scores = [cell(at[key], own) for key, own in zip_longest(_COLUMNS, paper)]
            rows.append([*system, str(at["n"]), str(at["unparsed"]), *scores])
        elif result["not_run"]:
            rows.append([*system, "-", "-", "not run", *["-"] * (len(_COLUMNS) - 1)])
    quoted = [
        [name, "published", "-", "-", "-", *(cell(None, own) for own in at)]
        for name, at in published.REDSD_TABLE_5.items()
    ]
    return Table(
        "redsd_table_5",
        "Table 5: RedSD's test split",
        ["system", "arm", "runs", "n", "unparsed", *(key.replace("_", " ") for key in _COLUMNS)],
        rows + quoted,
        "Means over seeds, with intervals over test rows. An unparsed reply counts as wrong. RedSD released no split, "
        "so its test rows are not ours.",
    )


def _table_6(results: Sequence[Result]) -> Iterator[Table]:
    results = [result for result in results if "devices" in result]
    for key, title in (("accuracy", "accuracy"), ("sarcastic_recall", "recall of the sarcastic dialogues")):
        rows = [
            ["n, with twins", "", *(str(at["devices"].get(device, {}).get("n", 0)) for device in DEVICES)]
            for at in results[:1]
        ]
        for result in results:
            paper = published.REDSD_TABLE_6.get((published_name(result["model"]) or "", result["arm"]), [])
            cells = [
                (percent(result["devices"][device][key]) if device in result["devices"] else "-")
                + (f" [{own}]" if own else "")
                for device, own in zip_longest(DEVICES, paper if key == "accuracy" else [])
            ]
            rows.append([result["name"], _TRAINED_ON[result["arm"]], *cells])
        note = "A counterfactual counts under its twin's devices. With so few, most differences are noise."
        yield Table(
            f"redsd_table_6_{key}", f"Table 6: {title}, by device", ["encoder", "trained on", *DEVICES], rows, note
        )


def _table_7(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        paper = published.REDSD_TABLE_7.get((published_name(result["model"]) or "", result["arm"]), [])
        scores = [result["scores"].get(name, {}).get("macro_f1") for name in ("csc", "mustard", "redsd")]
        rows.append([result["name"], _TRAINED_ON[result["arm"]], *(cell(*both) for both in zip_longest(scores, paper))])
    sizes = {name: at["n"] for result in results for name, at in result["scores"].items()}
    return Table(
        "redsd_table_7",
        "Table 7: macro-F1 across datasets",
        ["encoder", "trained on", *(f"{name} (n = {sizes.get(name, 0)})" for name in ("csc", "mustard", "redsd"))],
        rows,
        "Scenes that RedSD and MUStARD share are removed from training.",
    )


def _table_8(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        known = published.REDSD_TABLE_8.get(published_name(result["model"]) or "", [])
        paper, at = (
            dict(zip(published.TABLE_8_ARMS, known, strict=False)).get(result["arm"]),
            result["scores"].get("redsd"),
        )
        score = cell(at["macro_f1"], paper) if at else f"not run: {result['not_run']}"
        rows.append([result["name"], result["arm"], str(len(result["systems"])), str(at["n"]) if at else "-", score])
    rows += [
        [name, arm, "-", "-", cell(None, score)]
        for name, scores in published.REDSD_TABLE_8.items()
        for arm, score in zip(published.TABLE_8_ARMS, scores, strict=True)
    ]
    return Table(
        "redsd_table_8",
        "Table 8: macro-F1 by training data",
        ["encoder", "arm", "seeds", "n", "macro-F1"],
        rows,
        "without_cda has MUStARD's plain dialogues in place of the paper's, which were not released. irony_only and "
        "random_subset repeat their rows up to the same number of steps.",
    )
