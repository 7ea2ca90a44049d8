"""Great Expectations suites for the synthesized tables, and the page that shows what they quarantined.

An LLM's bad rows say nothing about its good ones, so no share of them stops the flow. A rule for a whole table does.
"""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from great_expectations import expectations as expect
from tabulate import tabulate

from deadpan.data.cleaning import match_key
from deadpan.data.gate import Suite, bad_rows, filled, holds, untagged
from deadpan.data.leaks import HeldOut, held_out_rows
from deadpan.records import DEVICES, DIMENSIONS, STRATEGIES, Example, Metrics, write_jsonl
from deadpan.synthesis.duplex import HIGHEST, LOWEST, adds_cue, jaccard

_SHOWN = 500
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Quarantine</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>body{font:15px system-ui;margin:2em}td,th{border-bottom:1px solid #ccc;padding:.4em;text-align:left;
vertical-align:top;white-space:pre-wrap}</style><h1>What the gate quarantined</h1>"""


class Sieve:
    """Gates tables a part at a time, and remembers what it held back."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()
        self.quarantined: list[dict[str, Any]] = []
        self._seen: set[tuple[str, int]] = set()

    @property
    def metrics(self) -> Metrics:
        return {f"gate/{table}/{rule}": count for (table, rule), count in self.counts.items()}

    def is_new(self, kind: str, value: object) -> bool:
        """Uniqueness across parts, which an expectation on one part cannot see."""
        size = len(self._seen)
        self._seen.add((kind, hash(value)))
        return len(self._seen) > size

    def passes(self, name: str, rows: Sequence[Mapping[str, Any]], suite: Suite) -> list[bool]:
        bad = bad_rows(f"the synthesized {name}", pd.DataFrame(rows), suite, max_bad_share=1) if rows else {}
        self.counts[name, "checked"] += len(rows)
        for rule in suite.row_rules:
            self.counts[name, rule] += sum(rule in reasons for reasons in bad.values())
        self.quarantined += [{"table": name, "reasons": why, **rows[at]} for at, why in bad.items()]
        return [at not in bad for at in range(len(rows))]

    def write(self, quarantine: Path, page: Path) -> None:
        def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
            return str(tabulate(rows, header, "html", disable_numparse=True))

        def content(row: Mapping[str, Any]) -> str:
            return "\n".join(
                f"{key}: {value}" for key, value in row.items() if isinstance(value, str) and key not in ("table", "id")
            )

        write_jsonl(quarantine, self.quarantined)
        shown = [
            (row["table"], row["id"], ", ".join(row["reasons"]), content(row)) for row in self.quarantined[:_SHOWN]
        ]
        parts = [
            table(["table", "rule", "rows"], [(*key, count) for key, count in self.counts.items()]),
            f"<h2>{len(shown):,} of {len(self.quarantined):,} quarantined rows</h2>",
            table(["table", "id", "why", "content"], shown),
        ]
        page.write_text(_PAGE + "\n".join(parts) + "</html>\n", encoding="utf-8")


def gate_reasoning(
    sieve: Sieve, rows: Sequence[Example], held_out_groups: Collection[str], judges: int
) -> list[Example]:
    table = [
        {
            "id": row.id,
            "text": row.text,
            **row.annotations["reason"],
            "new_id": sieve.is_new("id", row.id),
            "from_train": row.group not in held_out_groups,
        }
        for row in rows
    ]
    rules = {**_filled("text", *DIMENSIONS), "repeated id": holds("new_id"), "held-out parent": holds("from_train")}
    rows = [row for row, good in zip(rows, sieve.passes("reasoning", table, Suite(rules, {})), strict=True) if good]

    table = [
        {
            "id": f"{row.id}-{pair['dimension']}-{pair['strategy']}",
            "better": (better := row.annotations["reason"].get(pair["dimension"], "")),
            **{key: pair[key] for key in ("dimension", "strategy", "worse", "strength", "flaw")},
            "differs": better.casefold() != pair["worse"].casefold(),
            "votes": len(pair["better_shown_first"]),
            "first_share": sum(pair["better_shown_first"]) / judges,
        }
        for row in rows
        for pair in row.annotations["pairs"]
    ]
    slack = 0.1 + 2 / max(1, len(table)) ** 0.5  # four standard errors beyond 40-60%
    suite = Suite(
        row_rules={
            **_filled("worse", "strength", "flaw"),
            "repeated id": expect.ExpectColumnValuesToBeUnique(column="id"),
            "unknown dimension": expect.ExpectColumnValuesToBeInSet(column="dimension", value_set=list(DIMENSIONS)),
            "unknown strategy": expect.ExpectColumnValuesToBeInSet(column="strategy", value_set=list(STRATEGIES)),
            "both reasonings are the same": holds("differs"),
            "panel not unanimous": expect.ExpectColumnValuesToBeInSet(column="votes", value_set=[judges]),
        },
        table_rules={
            "the panel favours one position, so it needs another judge": expect.ExpectColumnMeanToBeBetween(
                column="first_share", min_value=0.5 - slack, max_value=0.5 + slack
            )
        },
    )
    good = iter(sieve.passes("pairs", table, suite))
    return [
        replace(row, annotations=row.annotations | {"pairs": [pair for pair in row.annotations["pairs"] if next(good)]})
        for row in rows
    ]


def gate_dialogues(sieve: Sieve, rows: Sequence[Example], prepared: Path) -> list[Example]:
    held_out = HeldOut.of(held_out_rows(prepared))
    labels: dict[str, set[int]] = {}
    for row in rows:
        labels.setdefault(_key(row.turns), set()).add(row.label)
        labels.setdefault(_key(row.annotations["parent_turns"]), set()).add(1)

    def entry(row: Example) -> dict[str, Any]:
        own, source = row.annotations, row.annotations.get("source")
        *context, text = own["parent_turns"]
        return {
            "id": row.id,
            "text": row.text,
            "dialogue": "\n".join(row.turns),
            "label": row.label,
            "new": sieve.is_new("dialogue", _key(row.turns)),
            "one_label": len(labels[_key(row.turns)]) == 1,
            "from_train": not held_out.leak(own["dataset"], Example("", text, context, 1, row.group)),
            "unseen": not held_out.leak(own["dataset"], replace(row, group="")),
            "known_devices": set(own.get("devices", [])) <= set(DEVICES),
            "in_band": not source or LOWEST <= jaccard(source, row.turns) <= HIGHEST,  # only duplex rows have a source
            "no_new_cue": not (source and row.label and adds_cue(source, row.turns)),
        }

    rules = {
        "blank text": expect.ExpectColumnValuesToMatchRegex(column="text", regex=r"\S"),
        **_filled("dialogue"),
        "repeated id": expect.ExpectColumnValuesToBeUnique(column="id"),
        "label is not 0 or 1": expect.ExpectColumnValuesToBeInSet(column="label", value_set=[0, 1]),
        "repeated dialogue": holds("new"),
        "same dialogue with both labels": holds("one_label"),
        "held-out parent": holds("from_train"),
        "matches a held-out text": holds("unseen"),
        "unknown device": holds("known_devices"),
        "outside the Jaccard band": holds("in_band"),
        "new cue word": holds("no_new_cue"),
    }
    passes = sieve.passes("dialogues", [entry(row) for row in rows], Suite(rules, {}))
    return [row for row, good in zip(rows, passes, strict=True) if good]


def _filled(*columns: str) -> dict[str, Any]:
    return filled(*columns) | {f"label hashtag in {name}": untagged(name) for name in columns}


def _key(turns: Sequence[str]) -> str:
    return match_key(" ".join(turns)) or json.dumps(turns)
