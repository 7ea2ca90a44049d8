"""All files taken from the inbox as one dataset, whose held-out splits only ever grow.

A later row is held out only if it is like no earlier row. Otherwise it goes to train, where the removal of leaks drops
it if it is like a held-out one.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.config.operation import INBOX
from deadpan.data.cleaning import clean
from deadpan.data.example_gate import gate_examples
from deadpan.data.leaks import HeldOut, deduplicate
from deadpan.data.own import id_prefix, taken_files, usable
from deadpan.data.splits import Splits, split
from deadpan.errors import DeadpanError
from deadpan.records import SPLITS, Example, stable_hash
from deadpan.tables.labelled import read_labelled

if TYPE_CHECKING:
    from deadpan.config.params import Gate


def check_file(path: Path, gate: Gate) -> int:
    """How many rows the file has. Raises if it cannot be read, or fails the gate."""
    rows, removed = read_labelled(path, INBOX)[0], Counter[str]()
    gate_examples(path.name, {"train": [clean(row) for row in rows]}, gate, both_classes=False)
    if not deduplicate(usable(rows, gate.max_characters, removed), removed, exact=True):
        raise DeadpanError(f"Every text in {path.name} occurs with both labels.")
    return len(rows)


def read_inbox(
    own: Path, others: Mapping[str, Splits], gate: Gate, removed: Counter[str]
) -> tuple[list[Example], Splits]:
    """The rows as given, and their splits."""
    earlier = HeldOut.of((name, row) for name, splits in others.items() for part in splits.values() for row in part)
    splits: Splits = {name: [] for name in SPLITS}
    given, train = [], {}
    for path in taken_files(own):
        rows, skipped = read_labelled(path, INBOX)
        rows = [replace(row, id=id_prefix(path.name) + row.id.removeprefix(f"{INBOX}-")) for row in rows]
        removed.update(skipped)
        # A small file does not group its rows by context, but replies to a known one belong with the earlier replies.
        threads = (f"{INBOX}-{stable_hash(*row.context)}" for row in rows)
        rows = [
            replace(row, group=own) if own in earlier.groups else row for row, own in zip(rows, threads, strict=True)
        ]
        given += rows
        rows = deduplicate(usable(rows, gate.max_characters, removed), removed, exact=True)
        for name, part in split(INBOX, rows).items():
            for row in part:
                if name != "train" and not earlier.leak(INBOX, row):
                    splits[name].append(row)
                else:  # a later label corrects an earlier one
                    removed["sent again"] += (key := tuple(map(str.casefold, row.turns))) in train
                    train[key] = row
        for row in rows:
            earlier.add(INBOX, row)
            for turn in row.context:
                earlier.texts.add(turn)
    return given, splits | {"train": list(train.values())}
