"""The tests behind the ablation and behind promotion."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from deadpan.config.operation import Promotion
from deadpan.drift import stability_index
from deadpan.evaluation.selection import decide, skill
from deadpan.evaluation.significance import compare_arms, compare_seeds, corrected, detectable_effect, holm
from deadpan.metrics import evaluate, evaluate_seeds
from deadpan.prompts.baseline import STEP_BY_STEP, parse_answer

# Published: Sarcasm-R1's Table 4, on iSarcasm.
WITHOUT_LANGUAGE = [80.8, 82.6, 82.7, 81.8, 82.2, 81.6, 80.9, 82.2]
WITHOUT_EMOTION = [78.9, 78.9, 79.8, 78.4, 79.7, 79.4, 77.9, 78.5]
SETTINGS = Promotion(significance=0.05, max_drop=0.02, reasoner_rows=None)


def test_table_4_is_a_paired_test():
    found = compare_seeds(WITHOUT_LANGUAGE, WITHOUT_EMOTION)
    assert found["statistic"] == pytest.approx(12.2, abs=0.05) and found["p_value"] == pytest.approx(5.7e-6, abs=5e-8)
    assert found["low"] < found["difference"] < found["high"] and found["effect_size"] == pytest.approx(4.3, abs=0.02)


def test_scores_that_never_vary_give_no_nan():
    scores = {"a": {1: 0.5, 2: 0.7, 3: 0.1}, "b": {1: 0.5, 2: 0.7}, "c": {1: 0.6, 2: 0.8, 3: 0.2}, "d": {1: 0.9}}
    same, shifted = corrected(compare_arms(scores, [("a", "b"), ("a", "c"), ("a", "d")]))
    assert (same["verdict"], same["p_value"], same["seeds"]) == ("no difference", 1, 2)
    assert (shifted["verdict"], shifted["p_value"]) == ("not significant", 0.25)
    json.dumps([same, shifted], allow_nan=False)


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_rejects_what_stepping_down_rejects(p_values):
    rejected = set()
    for rank, index in enumerate(np.argsort(p_values)):
        if p_values[index] * (len(p_values) - rank) >= 0.05:
            break
        rejected.add(index)
    assert {index for index, p in enumerate(holm(p_values)) if p < 0.05} == rejected


def test_the_detectable_effect_is_found_four_times_in_five():
    gaps = np.random.default_rng(0).normal(detectable_effect(8), 1, (20_000, 8))
    assert np.mean(stats.ttest_1samp(gaps, 0, axis=1).pvalue < 0.05) == pytest.approx(0.8, abs=0.01)


def test_a_mean_over_seeds_is_scikit_learns_and_copies_do_not_narrow_its_interval():
    rng = random.Random(0)
    labels = rng.choices([0, 1], [3, 1], k=300)
    runs = [[label if rng.random() < 0.7 else 1 - label for label in labels] for _ in range(4)]
    for key, options in (("macro_f1", {"average": "macro"}), ("sarcastic_f1", {})):
        expected = np.mean([f1_score(labels, run, **options) for run in runs])
        assert evaluate_seeds(labels, runs)[key]["value"] == pytest.approx(expected)
    assert evaluate_seeds(labels, runs[:1] * 4)["macro_f1"] == pytest.approx(
        evaluate(labels, runs[0])["macro_f1"], abs=0.01
    )


def paired(rng, n, champion, challenger):
    return [(rng.randint(0, 1), rng.random() < champion, rng.random() < challenger) for _ in range(n)]


def test_an_equal_challenger_is_seldom_promoted():
    rng = random.Random(0)
    trials = [{"big": paired(rng, 400, 0.7, 0.7), "own": paired(rng, 60, 0.7, 0.7)} for _ in range(200)]
    assert sum(decide(datasets, ["own"], SETTINGS)["promoted"] for datasets in trials) <= 16
    assert not decide({"same": [(0, True, True), (1, False, False)] * 50}, [], SETTINGS)["promoted"]


def test_a_gain_on_own_rows_promotes_unless_a_dataset_is_harmed():
    rng = random.Random(1)
    datasets = {"big": [(n % 2, n % 3 > 0, n % 3 < 2) for n in range(6000)], "own": paired(rng, 100, 0.55, 0.9)}
    found = decide(datasets, ["own"], SETTINGS)
    assert found["promoted"] and not decide(datasets, [], SETTINGS)["promoted"]
    labels = [label for label, *_ in datasets["own"]]
    guesses = [label if right else 1 - label for label, _, right in datasets["own"]]
    assert found["datasets"]["own"]["challenger"] == pytest.approx(f1_score(labels, guesses, average="macro"))
    harmed = decide(datasets | {"small": paired(rng, 150, 0.9, 0.6)}, ["own"], SETTINGS)
    assert not harmed["promoted"] and list(harmed["harm"]) == ["small"]


def test_the_stability_index():
    assert stability_index([500, 500], [5000, 5000]) == pytest.approx(0)
    assert stability_index([50_000, 50_000], [80_000, 20_000]) == pytest.approx(0.3 * np.log(4), abs=1e-3)


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Maybe the answer is no. On reflection it mocks.\n**Answer:** Yes", 1),
        ("No, it is sincere.", 0),
        ("yes", 1),
        ("No one would say so in earnest", None),
        ("Answer: yes or no", None),
        ("Answer: not sure", None),
        (STEP_BY_STEP, None),
    ],
)
def test_a_baselines_answer(reply, label):
    assert parse_answer(reply) == label


def test_a_model_that_always_says_no_has_no_skill():
    low, high = skill([(label, True, label == 0) for label in [0] * 900 + [1] * 100])
    assert 0.44 < low < 0.5 < high < 0.56 and skill([(0, True, True)] * 99) == (0, 1)
