"""From raw files to gated, leak-free splits and their audit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.config.operation import INBOX
from deadpan.data.audit import audit
from deadpan.data.benchmarks import READERS, Corpus
from deadpan.data.cleaning import clean
from deadpan.data.example_gate import gate_examples
from deadpan.data.fetch import INDEX
from deadpan.data.inbox import read_inbox
from deadpan.data.leaks import deduplicate, remove_leaks
from deadpan.data.own import own_file, taken_files, usable
from deadpan.data.splits import Splits, split
from deadpan.records import Journal, Metrics, read_json, write_json, write_jsonl
from deadpan.tables.labelled import read_labelled

if TYPE_CHECKING:
    from deadpan.config.fields import OwnFile
    from deadpan.config.params import Gate

_STARTER = {
    "credit": "Invented for deadpan; model-written and model-labelled, and reviewed by no person.",
    "terms": "No third party's terms apply. Scores on it say nothing about real text.",
}


def prepare(
    *,
    files: Mapping[str, OwnFile],
    sarc_context: bool,
    gate: Gate,
    raw: Path,
    own: Path,
    out: Path,
    quarantine: Path,
    report: Path,
    journal: Journal,
) -> Metrics:
    sources = read_json(raw / INDEX) | {"starter": _STARTER}
    corpora = {name: READERS[name](raw / name) for name in sources}
    removed: dict[str, Counter[str]] = {name: Counter() for name in corpora}
    for name, entry in files.items():
        path = own_file(own, entry.file, f"data.files.{name}")
        rows, removed[name] = read_labelled(path, name, entry.text_column, entry.label_column, entry.context_column)
        corpora[name], sources[name] = (
            Corpus(rows),
            {"credit": f"Your file {entry.file}.", "terms": "Your terms apply."},
        )
    datasets: dict[str, Splits] = {}
    for name, corpus in corpora.items():
        mine = name in files
        rows = usable(corpus.rows, gate.max_characters, removed[name]) if mine else [clean(row) for row in corpus.rows]
        rows = deduplicate(rows, removed[name], exact=mine)
        datasets[name] = split(name, rows, bool(corpus.official_test))
        datasets[name]["test"] += [clean(row) for row in corpus.official_test]
    if taken_files(own):
        rows, datasets[INBOX] = read_inbox(own, datasets, gate, removed.setdefault(INBOX, Counter()))
        corpora[INBOX], sources[INBOX] = Corpus(rows), {"credit": "Your inbox's files.", "terms": "Your terms apply."}
    remove_leaks(datasets, removed)
    if INBOX in datasets and any(len({row.label for row in part}) < 2 for part in datasets[INBOX].values()):
        del datasets[INBOX]
        journal.note("The inbox's rows are too few to give every split both labels. They are kept until more come.")

    metrics: Metrics = {}
    audits, quarantined = {}, []
    for name, splits in datasets.items():
        splits, bad = gate_examples(name, splits, gate)
        quarantined += bad
        removed[name]["quarantined"] = len(bad)
        audits[name] = audit(name, corpora[name], splits, removed[name]) | sources[name]
        for part, rows in splits.items():
            if name == "sarc" and not sarc_context:
                rows = [replace(row, context=[]) for row in rows]
            write_jsonl(out / name / f"{part}.jsonl", rows)
            metrics[f"{name}/{part}_rows"] = len(rows)
    write_jsonl(quarantine, quarantined)
    write_json(report, audits)
    return metrics | {"quarantined_rows": len(quarantined)}
