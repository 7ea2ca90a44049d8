"""The real benchmarks, against counts and scores that were measured on the distributed files by other code."""

import re
from pathlib import Path
from typing import get_args

import pytest
from conftest import MemoryJournal

from deadpan.config.params import Dataset, profile_file, read_params
from deadpan.data.fetch import fetch
from deadpan.data.prepare import prepare
from deadpan.records import SPLITS, read_examples, read_json, read_jsonl


@pytest.fixture(scope="module")
def folder(mirror, tmp_path_factory):
    root = tmp_path_factory.mktemp("benchmarks")
    manifest, journal = Path(__file__).parents[1] / "data/sources.json", MemoryJournal(root)
    fetch(datasets=get_args(Dataset), allow_unreachable=False, manifest=manifest, out=root / "raw", journal=journal)
    outputs = {"out": root / "prepared", "quarantine": root / "bad.jsonl", "report": root / "audit.json"}
    prepare(
        files={},
        own=root,
        sarc_context=True,
        gate=read_params(profile_file("cpu")).gate,
        raw=root / "raw",
        **outputs,
        journal=journal,
    )
    return root


@pytest.fixture(scope="module")
def rows(folder):
    return {
        (name, split): read_examples(folder / "prepared" / name / f"{split}.jsonl")
        for name in get_args(Dataset)
        for split in SPLITS
    }


def test_every_distributed_row_is_kept_or_counted(folder):
    audit = read_json(folder / "audit.json")
    distributed = [43_385, 17_074, 9_386, 4_868, 4_618, 2_036, 690, 7_036, 4_985]
    assert [sum(at["rows"].values()) + sum(at["removed"].values()) for at in audit.values()] == distributed
    assert [(row["id"], row["reasons"]) for row in read_jsonl(folder / "bad.jsonl")] == [
        ("isarcasm-train-1062", ["blank text"])
    ]


@pytest.mark.parametrize(
    ("name", "size", "sarcastic"),
    [("ghosh", 2000, 1000), ("sarc", 3406, 1703), ("isarcasm", 1400, 200), ("semeval", 784, 311)],
)
def test_official_test_sets_are_whole(rows, name, size, sarcastic):
    assert (len(rows[name, "test"]), sum(row.label for row in rows[name, "test"])) == (size, sarcastic)


def test_no_text_or_group_is_in_two_splits_of_any_datasets(rows):
    split_of = {}
    for (_, split), part in rows.items():
        for row in part:
            for key in filter(None, [re.sub(r"https?://\S+|@\w+|[^a-z0-9]", "", row.text.lower()), f"#{row.group}"]):
                assert split_of.setdefault(key, split) == split, row
    ids = [row.id for part in rows.values() for row in part]
    assert len(set(ids)) == len(ids)


def test_no_collection_mark_is_left(rows):
    mark = re.compile(r"#(sarcas\w*|iron(y|ic)\w*|not|yeahright)\b|emoticonX|\n|  |^ | $", re.IGNORECASE)
    assert not [row.id for part in rows.values() for row in part if mark.search(row.text)]


def test_the_audit_shows_the_known_leaks_and_their_removal(folder):
    audit = read_json(folder / "audit.json")
    for name, probe, before in [
        ("ghosh", "lookup", 0.869),
        ("semeval", "hashtag", 0.847),
        ("semeval", "spacing", 0.857),
    ]:
        assert audit[name]["before"][probe] == pytest.approx(before, abs=0.002)
    assert audit["redsd"]["before"]["sibling"] > 0.85
    for at in audit.values():
        assert max(at["after"][probe] for probe in ("hashtag", "lookup", "sibling")) <= at["after"]["majority"]
