"""The gate's suite for prepared examples."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from great_expectations import expectations as expect

from deadpan.data.cleaning import match_key
from deadpan.data.gate import Suite, bad_rows, filled, holds, untagged
from deadpan.data.splits import Splits
from deadpan.errors import DeadpanError
from deadpan.records import Split

if TYPE_CHECKING:
    from deadpan.config.params import Gate


def gate_examples(
    dataset: str, splits: Splits, settings: Gate, both_classes: bool = True
) -> tuple[Splits, list[dict[str, Any]]]:
    """The rows that pass, and the quarantined ones with their reasons."""
    rows = [(name, row) for name, part in splits.items() for row in part]
    table = pd.DataFrame(
        [(row.id, row.text, row.label, row.group, name, match_key(row.text or "")) for name, row in rows],
        columns=["id", "text", "label", "group", "split", "key"],
    )
    table["class"] = [f"{name}:{row.label}" for name, row in rows]
    table["group_in_one_split"] = table.groupby("group")["split"].transform("nunique") == 1
    table["text_in_one_split"] = (table.groupby("key")["split"].transform("nunique") == 1) | (table["key"] == "")
    bad = bad_rows(dataset, table, _suite(list(splits) if both_classes else [], settings), settings.max_bad_share)
    for position, reasons in bad.items():
        if rows[position][0] == "test":
            raise DeadpanError(
                f"The gate stopped {dataset}: test row {rows[position][1].id} is bad ({', '.join(reasons)}), and a "
                "test set is never cut. Mend the row, or the gate's settings."
            )
    passed: Splits = {name: [] for name in splits}
    for position, (name, row) in enumerate(rows):
        if position not in bad:
            passed[name].append(row)
    return passed, [{"dataset": dataset, "reasons": why, **vars(rows[at][1])} for at, why in bad.items()]


def _suite(names: list[Split], settings: Gate) -> Suite:
    return Suite(
        row_rules={
            **filled("text"),
            "text over gate.max_characters": expect.ExpectColumnValueLengthsToBeBetween(
                column="text", max_value=settings.max_characters
            ),
            "label hashtag": untagged("text"),
            "missing label": expect.ExpectColumnValuesToNotBeNull(column="label"),
            "label is not 0 or 1": expect.ExpectColumnValuesToBeInSet(column="label", value_set=[0, 1]),
            "repeated id": expect.ExpectColumnValuesToBeUnique(column="id"),
        },
        table_rules={
            **{
                f"{name} is empty or has one class": expect.ExpectColumnDistinctValuesToContainSet(
                    column="class", value_set=[f"{name}:0", f"{name}:1"]
                )
                for name in names
            },
            "splits overlap in a group": holds("group_in_one_split"),
            "splits overlap in a text": holds("text_in_one_split"),
        },
    )
