import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from deadpan.intervals import mean_interval
from deadpan.metrics import evaluate, quotations_found


@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from([0, 1, None])), min_size=1, max_size=40))
def test_metrics_agree_with_scikit_learn_and_unparsed_is_wrong(rows):
    labels, predicted = zip(*rows, strict=True)
    guesses = [1 - label if guess is None else guess for label, guess in rows]
    result = evaluate(labels, predicted)
    assert (result["n"], result["unparsed"]) == (len(rows), predicted.count(None))
    assert result["accuracy"]["value"] == pytest.approx(accuracy_score(labels, guesses))
    expected = precision_recall_fscore_support(labels, guesses, labels=[0, 1], average=None, zero_division=0)
    for name, values in zip(("precision", "recall", "f1"), expected[:3], strict=True):
        assert [result[f"{cls}_{name}"]["value"] for cls in ("plain", "sarcastic")] == pytest.approx(values)
        assert result[f"macro_{name}"]["value"] == pytest.approx(values.mean())


def test_the_majority_class_on_isarcasms_test_set():
    majority = evaluate([1] * 200 + [0] * 1200, [1] * 1400)["majority"]
    assert majority == pytest.approx({"accuracy": 0.857, "macro_f1": 0.462}, abs=0.001)


def test_intervals_have_the_binomial_width():
    reach = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    for interval in (evaluate([1] * 400, [1] * 320 + [0] * 80)["accuracy"], mean_interval(np.arange(400) < 320)):
        assert (interval["low"], interval["high"]) == pytest.approx((0.8 - reach, 0.8 + reach), abs=0.006)


def test_a_perfect_small_sample_claims_no_certainty():
    assert mean_interval(np.ones(10))["low"] == pytest.approx(0.025**0.1)


def test_quotations_must_occur_as_whole_words_in_one_turn():
    reasoning = ['"So GREAT," and “rain again” but not "eat" or "great rain"', 'nor "" alone']
    assert quotations_found(reasoning, ["So great!", "Rain, again"]) == [True, True, False, False]
