"""The rows that synthesis starts from. They are always training rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.data.cleaning import clean
from deadpan.data.own import own_file
from deadpan.prompts.rewriting import Exemplar, Marked
from deadpan.records import DEVICES, Example, read_examples, stable_fraction
from deadpan.tables.labelled import read_sarcastic

if TYPE_CHECKING:
    from deadpan.config.fields import OwnFile
    from deadpan.config.synthesis import CounterfactualSynthesis, Rows

EXEMPLARS = 2  # for each device, as in RedSD


def place(row: Example) -> float:
    """By content, so that neither a row's position in a user's file nor its neighbours decide whether it is taken."""
    return stable_fraction("synthesis", *row.turns)


def training_rows(prepared: Path, datasets: Rows) -> list[Example]:
    return [
        replace(row, annotations={"dataset": name})
        for name, most in datasets.items()
        for row in sorted(_train(prepared, name), key=place)[:most]
    ]


def sarcastic_rows(prepared: Path, own: Path, settings: CounterfactualSynthesis) -> list[Example]:
    """Each is annotated with its `dataset`, and with its plain `twin` if the dataset has one."""
    rows = [row for name, most in settings.datasets.items() for row in _with_twins(_train(prepared, name), name)[:most]]
    return rows + [row for name, entry in settings.files.items() for row in _own_rows(own, name, entry)]


def exemplars(prepared: Path) -> dict[str, list[Exemplar]]:
    """RedSD's training pairs by device, then the starter corpus's. One spare stands in for a row's own."""
    found = defaultdict(list)
    for name in ("redsd", "starter"):
        for row in _with_twins(_train(prepared, name), name):
            if "twin" in row.annotations and (sarcastic := marked(row)):
                for device in sarcastic.devices:
                    found[device].append(Exemplar(sarcastic, row.annotations["twin"]))
    return {device: own[: EXEMPLARS + 1] for device, own in found.items()}


def matching(pool: Mapping[str, list[Exemplar]], device: str, row: Example, count: int) -> list[Exemplar]:
    return [each for each in pool.get(device, []) if each.sarcastic.turns != row.turns][:count]


def marked(row: Example) -> Marked | None:
    devices = [device for device in row.annotations.get("devices", []) if device in DEVICES]
    return (
        Marked(row.turns, row.annotations["segments"], devices) if devices and row.annotations.get("segments") else None
    )


def _train(prepared: Path, name: str) -> list[Example]:
    return read_examples(prepared / name / "train.jsonl", missing_ok=True)  # `quick` goes on without the benchmarks


def _with_twins(rows: list[Example], dataset: str) -> list[Example]:
    plain = {row.id: row.turns for row in rows if not row.label}

    def annotated(row: Example) -> Example:
        kept: dict[str, object] = {
            key: row.annotations[key] for key in ("segments", "devices") if key in row.annotations
        }
        if rewrite := row.annotations.get("counterfactual"):
            kept["twin"] = [*row.context, rewrite]
        elif twin := plain.get(row.id.replace("-sarcastic", "-counterfactual")):
            kept["twin"] = twin
        return replace(row, annotations=kept | {"dataset": dataset})

    return sorted((annotated(row) for row in rows if row.label), key=place)


def _own_rows(own: Path, name: str, entry: OwnFile) -> Iterable[Example]:
    path = own_file(own, entry.file, f"synthesis.counterfactuals.files.{name}")
    rows = map(clean, read_sarcastic(path, name, entry.text_column, entry.label_column, entry.context_column))
    distinct = {tuple(row.turns): row for row in rows if row.text}
    return [replace(row, annotations=row.annotations | {"dataset": name, "own": True}) for row in distinct.values()]
