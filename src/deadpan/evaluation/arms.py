"""What each fine-tuned encoder trains on, and what it is scored on.

An arm is a prepared dataset, a dataset's edition as distributed, or one of RedSD's Table 8.
"""

import random
from dataclasses import dataclass
from pathlib import Path

from deadpan.data.benchmarks import READERS
from deadpan.data.splits import DEFAULT_SHARES
from deadpan.llm.supervised import draw
from deadpan.records import Example, read_examples, stable_fraction
from deadpan.studies import CROSS_DATASETS, DISTRIBUTED, LEAKY, dataset_of, is_redsd_duplex


@dataclass(frozen=True)
class Arm:
    train: list[Example]
    dev: list[Example]
    scored: dict[str, list[Example]]


def read_arm(name: str, split: str, prepared: Path, raw: Path | None, dialogues: Path | None) -> Arm:
    def rows(dataset: str, part: str) -> list[Example]:
        return read_examples(prepared / dataset / f"{part}.jsonl")

    dataset = dataset_of(name)
    scored_on = CROSS_DATASETS if dataset in CROSS_DATASETS else [dataset]
    scored = {each: rows(each, split) for each in scored_on if (prepared / each).is_dir()}
    train, dev = rows(dataset, "train"), rows(dataset, "dev")
    if raw and dataset in LEAKY:
        corpus = READERS[dataset](raw / dataset)
        scored[dataset + DISTRIBUTED] = corpus.tagged_test or corpus.official_test
        if name.endswith(DISTRIBUTED):
            train, dev = [], []
            for row in corpus.rows:
                (dev if stable_fraction(dataset, row.group) < DEFAULT_SHARES["dev"] else train).append(row)
    if name == "full" and dialogues:
        train += [row for row in read_examples(dialogues) if is_redsd_duplex(row.annotations)]
    elif name == "without_cda":  # the paper's plain sitcom dialogues were not released
        train = _balanced(
            [row for row in train if row.label], [row for row in rows("mustard", "train") if not row.label]
        )
    elif name in ("irony_only", "random_subset"):
        ironic = [row for row in train if "irony" in devices_of(row)]
        pairs = sorted(train, key=lambda row: stable_fraction("subset", row.id.rpartition("-")[0]))
        train = draw(ironic if name == "irony_only" else pairs[: len(ironic)], len(train), random.Random(0))
    return Arm(train, dev, scored)


def devices_of(row: Example) -> list[str]:
    """A counterfactual has its twin's."""
    devices: list[str] = row.annotations.get("devices") or row.annotations.get("twin_devices", [])
    return devices


def _balanced(many: list[Example], few: list[Example]) -> list[Example]:
    return many + draw(few, len(many), random.Random(0))
