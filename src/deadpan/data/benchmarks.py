"""Read each dataset exactly as distributed. An id is a row's place in its pinned file, so it never changes."""

import csv
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from deadpan.data.cleaning import match_key
from deadpan.records import Example, read_json, read_jsonl, stable_hash

STARTER = Path(__file__).parent / "starter"


@dataclass(frozen=True)
class Corpus:
    rows: list[Example]
    official_test: list[Example] = field(default_factory=list)
    tagged_test: list[Example] = field(default_factory=list)  # another edition of the test set, for the audit only


def _single(id: str, text: str, label: int, **annotations: Any) -> Example:
    return Example(id, text, [], label, id, annotations)


def _group(dataset: str, shared_text: str) -> str:
    return f"{dataset}-{stable_hash(match_key(shared_text) or shared_text)}"


def _csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


def _tabbed(path: Path) -> list[list[str]]:
    # With quoting on, a tweet that opens with a quotation mark swallows the rows after it.
    with path.open(encoding="utf-8", newline="") as lines:
        return [row for row in csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE) if row]


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def ghosh(folder: Path) -> Corpus:
    def read(part: str) -> list[Example]:
        rows = enumerate(_tabbed(folder / f"{part}.txt"))
        return [_single(f"ghosh-{part}-{n}", " ".join(text), int(label)) for n, (_, label, *text) in rows]

    # The distributed dev file has plainly sarcastic tweets labelled 0, and is 3.6% sarcastic. It only adds rows.
    return Corpus(read("train") + read("dev"), read("test"))


def sarc(folder: Path) -> Corpus:
    corpus = Corpus([])
    for n, row in enumerate(_csv(folder / "politics.csv")):
        label = int(row["label"] == "sarcastic")
        example = Example(f"sarc-{n}", row["comment"], [row["parent"]], label, _group("sarc", row["parent"]))
        (corpus.official_test if row["valid"] == "True" else corpus.rows).append(example)
    return corpus


def iac_v2(folder: Path) -> Corpus:
    return Corpus(
        [
            _single(f"iac_v2-{part}-{n}", row["text"], int(row["class"] == "sarc"))
            for part in ("gen", "hyp", "rq")
            for n, row in enumerate(_csv(folder / f"{part}.csv"))
        ]
    )


def isarcasm(folder: Path) -> Corpus:
    def read(part: str, column: str) -> list[Example]:
        examples = []
        for n, row in enumerate(_csv(folder / f"{part}.csv")):
            rewrite = {"counterfactual": row["rephrase"]} if row.get("rephrase") else {}
            examples.append(_single(f"isarcasm-{part}-{n}", row[column], int(row["sarcastic"]), **rewrite))
        return examples

    return Corpus(read("train", "tweet"), read("test", "text"))


def semeval(folder: Path) -> Corpus:
    def read(part: str, file: str) -> list[Example]:
        return [_single(f"semeval-{part}-{n}", text, int(label)) for n, label, text in _tabbed(folder / file)[1:]]

    # The gold file keeps the hashtags by which the tweets were collected; the task's input file does not.
    tagged = read("test", "test_gold.txt")
    untagged = {f"semeval-test-{n}": text for n, text in _tabbed(folder / "test_input.txt")[1:]}
    return Corpus(read("train", "train.txt"), [replace(row, text=untagged[row.id]) for row in tagged], tagged)


def redsd(folder: Path) -> Corpus:
    rows = []
    for n, record in enumerate(read_json(folder / "redsd.json")):
        group, devices = f"redsd-{n}", _listed(record["rhetorical device"])
        *context, text = record["sarcastic dialogue"]
        marks = {"devices": devices, "segments": _listed(record["sarcastic segment"])}
        rows.append(Example(f"{group}-sarcastic", text, context, 1, group, marks))
        *context, text = record["counterfactual"]
        rows.append(Example(f"{group}-counterfactual", text, context, 0, group, {"twin_devices": devices}))
    return Corpus(rows)


def mustard(folder: Path) -> Corpus:
    # Speakers' names are left out: each speaker's majority label fits 72% of the rows.
    return Corpus(
        [
            Example(f"mustard-{key}", item["utterance"], item["context"], int(item["sarcasm"]), f"mustard-{key}")
            for key, item in read_json(folder / "mustard.json").items()
        ]
    )


def csc(folder: Path) -> Corpus:
    with zipfile.ZipFile(folder / "practice.zip") as archive:
        parts = {"train": json.loads(archive.read("CSC/CSC_train.json"))}
    parts |= {part: read_json(folder / f"{part}.json") for part in ("dev", "test")}
    # The shared task's split is for predicting ratings, and has all 71 situations on both sides. The situation alone
    # predicts our binary label well, so the parts are pooled and split again by situation.
    return Corpus(
        [
            Example(
                id=f"csc-{part}-{key}",
                text=item["text"]["response"],
                context=[item["text"]["context"]],
                label=int(fmean(map(int, item["annotations"].values())) > 3.5),
                group=_group("csc", item["text"]["context"]),
            )
            for part, items in parts.items()
            for key, item in items.items()
        ]
    )


def starter(_: Path) -> Corpus:
    rows = []
    for record in read_jsonl(STARTER / "reasoned.jsonl") + read_jsonl(STARTER / "everyday.jsonl"):
        id, text, context, label = (record.pop(key) for key in ("id", "text", "context", "label"))
        if "segment" in record:
            record["segments"] = [record.pop("segment")]
        rows.append(Example(f"starter-{id}", text, context, label, f"starter-{id}", record))
    return Corpus(rows)


READERS: dict[str, Callable[[Path], Corpus]] = {
    reader.__name__: reader for reader in (ghosh, sarc, iac_v2, isarcasm, semeval, redsd, mustard, csc, starter)
}
