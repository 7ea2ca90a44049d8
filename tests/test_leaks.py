from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.data.cleaning import clean_text, match_key
from deadpan.data.leaks import TextIndex, deduplicate, remove_leaks
from deadpan.data.splits import split
from deadpan.preprocessing import tidy
from deadpan.records import SPLITS, Example


def row(id, text, label=0, context=(), group=None, **annotations):
    return Example(id, text, list(context), label, group or id, annotations)


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("Love it #Sarcasm #NOT #yeahright", "Love it"),
        ("so #ironic  \n really #notcool #nothing", "so really #notcool #nothing"),
        ("fun . Wow ! ... .5 kg", "fun. Wow!... .5 kg"),
        ("Sure emoticonXRolleyes /s", "Sure"),
        ("r/science &amp; this&nothing /sigh", "r/science & this&nothing /sigh"),
    ],
)
def test_cleaning(raw, cleaned):
    assert clean_text(raw) == cleaned


@given(st.text(" \n\t\u00a0ab.!#"))
def test_tidy_text_has_no_spacing_to_learn_from(text):
    result = tidy(text)
    assert result == " ".join(result.split()) == tidy(result)
    assert result.replace(" ", "") == "".join(text.split())


def test_matching_ignores_form():
    assert match_key("@bob It&#39;s FUN . #not http://t.co/x") == match_key("its fun!") != match_key("its not fun")


texts = st.lists(st.sampled_from("abcdefghijk"), min_size=1, max_size=14).map(" ".join)


@given(st.lists(texts, max_size=25), texts)
def test_the_index_finds_what_comparing_every_pair_finds(held_out, query):
    index = TextIndex(Counter(" ".join(held_out).split()))
    for text in held_out:
        index.add(text)

    def near(a, b):
        return min(len(a), len(b)) >= 5 and 5 * len(set(a) & set(b)) >= 4 * len(set(a) | set(b))

    assert bool(index.match(query)) == any(query == text or near(query.split(), text.split()) for text in held_out)


def test_duplicates_keep_one_row_or_none_if_labels_disagree():
    rows = [row("a", "Hi!"), row("b", "hi"), row("c", "No", 1), row("d", "no."), row("e", "no", context=["Why?"])]
    removed = Counter()
    assert [kept.id for kept in deduplicate(rows, removed)] == ["a", "e"]
    assert +removed == {"duplicate": 1, "duplicate with both labels": 2}


def test_leaks_go_from_every_dataset_and_test_rows_stay():
    secret, scene = "one two three four five six", "we will always have the comic book store"
    datasets = {name: {part: [] for part in SPLITS} for name in ("ghosh", "sarc", "redsd", "mustard")}
    datasets["ghosh"]["test"] = [row("t", secret)]
    datasets["sarc"] |= {
        "test": [row("also-test", secret, group="thread")],
        "dev": [row("exact", secret.upper()), row("dev", "tuning text")],
        "train": [
            row("near", secret + " seven"),
            row("sibling", "other", group="thread"),
            row("in-context", "reply", context=[secret]),
            row("rewrite", "original", counterfactual=secret),
            row("like-dev", "Tuning text!"),
            row("fine", "nothing alike"),
        ],
    }
    datasets["redsd"]["test"] = [row("scene", "Sure.", context=[f"Well, {scene}, I hope and pray."])]
    datasets["mustard"]["train"] = [row("same-scene", f"Leonard, {scene} to go to on Wednesdays")]
    remove_leaks(datasets, {name: Counter() for name in datasets})
    left = {kept.id for splits in datasets.values() for rows in splits.values() for kept in rows}
    assert left == {"t", "also-test", "dev", "fine", "scene"}


def test_new_rows_move_no_old_row_and_groups_stay_whole():
    rows = [row(str(n), "text", group=str(n // 2)) for n in range(2000)]

    def places(some):
        return {kept.id: name for name, part in split("starter", some).items() for kept in part}

    before, after = places(rows[:1000]), places(rows[::-1])
    assert before.items() <= after.items()
    assert all(after[str(n)] == after[str(n + 1)] for n in range(0, 2000, 2))
    assert set(before.values()) == set(SPLITS)
