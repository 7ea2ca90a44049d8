from dataclasses import replace

import pytest

from deadpan.config.params import Gate
from deadpan.data.example_gate import gate_examples
from deadpan.errors import DeadpanError
from deadpan.records import SPLITS, Example
from deadpan.synthesis.pair_gate import gate_pairs
from deadpan.synthesis.pairs import mismatched_pairs, synthesized_pairs

GATE = Gate(max_bad_share=0.1, max_characters=50)


def splits(size=20, **extra):
    made = {
        name: [Example(f"{name}{n}", f"{name} {n}", [], n % 2, f"{name}{n}") for n in range(size)] for name in SPLITS
    }
    return {name: rows + extra.get(name, []) for name, rows in made.items()}


def bad(id, text="fine", label=0, group=None):
    return Example(id, text, [], label, group or id)


def test_bad_rows_are_quarantined_with_their_reasons():
    rows = [
        bad("a", " "),
        bad("b", None),
        bad("c", "x #Not"),
        bad("d", label=2),
        bad("e", "x" * 51),
        bad("f", label=None),
    ]
    passed, quarantined = gate_examples("mine", splits(train=rows), GATE)
    assert passed == splits()
    assert {entry["id"]: entry["reasons"] for entry in quarantined} == {
        "a": ["blank text"],
        "b": ["missing text"],
        "c": ["label hashtag"],
        "d": ["label is not 0 or 1"],
        "e": ["text over gate.max_characters"],
        "f": ["missing label"],
    }


def test_hundreds_of_bad_rows_are_all_found():
    _, quarantined = gate_examples("mine", splits(1000, train=[bad(f"x{n}", "") for n in range(300)]), GATE)
    assert len(quarantined) == 300


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (splits(0), "table is empty"),
        (splits() | {"dev": []}, "dev is empty or has one class"),
        (splits() | {"train": [bad("a", "one"), bad("b", "two")]}, "train is empty or has one class"),
        (splits(train=[bad("a", group="test3")]), "overlap in a group"),
        (splits(train=[bad("a", "TEST 3!")]), "overlap in a text"),
        (splits(train=[bad(f"x{n}", "") for n in range(10)]), r"10 of 90 rows are bad \(blank text: 10\)"),
        (splits(test=[bad("a", "")]), "test set is never cut"),
    ],
)
def test_a_bad_table_stops_the_flow(table, message):
    with pytest.raises(DeadpanError, match=message):
        gate_examples("mine", table, GATE)


def pairs_of(rows):
    return synthesized_pairs(rows) + mismatched_pairs(rows, 1, 0)


def test_bad_pairs_are_quarantined(reasoned):
    good = pairs_of(reasoned[:10])
    spoilt = [replace(good[0], id="a", worse=good[0].better.upper()), replace(good[0], id="b", flaw=" ")]
    passed, quarantined = gate_pairs({"train": good + spoilt}, GATE)
    assert passed == {"train": good}
    assert [entry["reasons"] for entry in quarantined] == [["both reasonings are the same"], ["blank flaw"]]


def test_bad_tables_of_pairs_stop_the_flow(reasoned):
    good = pairs_of(reasoned[:10])
    for table, message in [
        ({"train": []}, "table is empty"),
        ({"train": synthesized_pairs(reasoned[:10])}, "lacks a dimension or a kind"),
        ({"train": good, "test": [replace(pair, id=f"{pair.id}!") for pair in good]}, "overlap in a source"),
    ]:
        with pytest.raises(DeadpanError, match=message):
            gate_pairs(table, GATE)
