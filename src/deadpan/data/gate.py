"""Great Expectations as a gate: bad rows are quarantined with their reasons, and a bad table stops the flow."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from deadpan.data.cleaning import LABEL_TAG
from deadpan.errors import DeadpanError

logging.getLogger("great_expectations").setLevel(logging.WARNING)


@dataclass(frozen=True)
class Suite:
    """Expectations, each under the reason to give when it fails."""

    row_rules: Mapping[str, Any]
    table_rules: Mapping[str, Any]


def holds(column: str) -> Any:
    """Expect a derived true-or-false column to be true: the form that rules over several columns take."""
    return gx.expectations.ExpectColumnValuesToBeInSet(column=column, value_set=[True])


def filled(*columns: str) -> dict[str, Any]:
    expect = gx.expectations
    return {
        **{f"missing {name}": expect.ExpectColumnValuesToNotBeNull(column=name) for name in columns},
        **{f"blank {name}": expect.ExpectColumnValuesToMatchRegex(column=name, regex=r"\S") for name in columns},
    }


def untagged(column: str) -> Any:
    return gx.expectations.ExpectColumnValuesToNotMatchRegex(column=column, regex=f"(?i){LABEL_TAG.pattern}")


def bad_rows(name: str, table: pd.DataFrame, suite: Suite, max_bad_share: float) -> dict[int, list[str]]:
    """The reasons to quarantine each bad row, by position. Raises if what is left is unfit for use."""
    if table.empty:
        raise DeadpanError(f"The gate stopped {name}: the table is empty. Check its source.")
    reasons = defaultdict(list)
    for reason, result in _failures(table, suite.row_rules).items():
        if "unexpected_index_list" not in result:
            raise DeadpanError(f"The gate stopped {name}: it could not check for '{reason}'. A column is missing.")
        for position in result["unexpected_index_list"]:
            reasons[position].append(reason)
    if len(reasons) > max_bad_share * len(table):
        counts = Counter(reason for row in reasons.values() for reason in row)
        raise DeadpanError(
            f"The gate stopped {name}: {len(reasons)} of {len(table)} rows are bad "
            f"({', '.join(f'{reason}: {count}' for reason, count in counts.most_common())}), "
            f"such as {table['id'][min(reasons)]}. Mend the data, or raise gate.max_bad_share from {max_bad_share}."
        )
    if len(reasons) < len(table) and (failed := _failures(table.drop(index=list(reasons)), suite.table_rules)):
        raise DeadpanError(f"The gate stopped {name}: {'; '.join(failed)}. Mend the data and run again.")
    return {position: sorted(reasons[position]) for position in sorted(reasons)}


def _failures(table: pd.DataFrame, rules: Mapping[str, Any]) -> dict[str, Any]:
    if not rules:
        return {}
    context: Any = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("deadpan").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})
    # Results come back in another order, so each expectation carries its reason.
    expectations = [rule.copy(update={"meta": {"reason": reason}}) for reason, rule in rules.items()]
    outcome = batch.validate(gx.ExpectationSuite("gate", expectations=expectations), result_format="COMPLETE")
    found = {item.expectation_config.meta["reason"]: item for item in outcome.results}
    return {reason: found[reason].result for reason in rules if not found[reason].success}
