import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from transformers import AutoModel, BertConfig, RobertaConfig

import deadpan
from deadpan.config.params import Scoring
from deadpan.data.benchmarks import starter
from deadpan.detector.calibration import Sample, calibrate
from deadpan.detector.export import export
from deadpan.detector.lessons import batches, mixture, with_twins
from deadpan.detector.model import Detector, best_run
from deadpan.detector.network import UNKNOWN, Network
from deadpan.evaluation.detector import score_detector, word_f1
from deadpan.folder import read_manifest
from deadpan.metrics import calibration_error
from deadpan.preprocessing import original_span, tidy
from deadpan.records import DEVICES, Example, read_json

ROWS = starter(Path()).rows[:300]


@pytest.fixture(scope="module")
def model(detector):
    return deadpan.load(detector)


@pytest.mark.parametrize(("config", "types"), [(BertConfig, 2), (RobertaConfig, 1)])
def test_the_graph_and_the_network_equal_the_stock_transformers_model(detector, tmp_path, config, types):
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, "num_hidden_layers": 4}
    settings = config(vocab_size=2000, type_vocab_size=types, initializer_range=0.3, **sizes)
    AutoModel.from_config(settings).save_pretrained(tmp_path / "base")
    network = Network(tmp_path / "base", layers=3).eval()
    network.save(tmp_path / "stock")
    stock = AutoModel.from_pretrained(tmp_path / "stock", add_pooling_layer=False)
    folder = shutil.copytree(detector, tmp_path / "model")
    export(network, folder / "weights/model.onnx")
    inputs = [("Oh great, more rain today.", ["How is it?", "Wet."]), ("Fine", []), ("Love it when it breaks", [])]

    for (reading,) in Detector(folder, read_manifest(detector)).read(inputs):
        window = reading.window
        ids, kinds = torch.tensor([window.ids]), torch.tensor([window.types])
        positions = torch.arange(ids.shape[1])[None] + (2 if config is RobertaConfig else 0)
        states = stock(
            ids, token_type_ids=kinds.clamp(max=types - 1), position_ids=positions, output_hidden_states=True
        )
        *_, hidden, _ = states.hidden_states
        joined = torch.cat([hidden[:, kinds[0] == 0].mean(1, keepdim=True), hidden], 1)
        unseen = torch.tensor([-1e9] + [0.0] * ids.shape[1]).expand(1, 1, joined.shape[1], -1)
        expected = network.heads.text(stock.encoder.layer[2](joined, unseen)[0, 0])
        padded = (torch.nn.functional.pad(part, (0, 3)) for part in (ids, kinds, ids >= 0))
        logits, span = network(*padded)
        torch.testing.assert_close(logits[0], expected, atol=1e-4, rtol=1e-4)
        assert [reading.logit, *reading.devices_D] == pytest.approx(expected.tolist(), abs=1e-4)
        assert reading.span_T == pytest.approx(span[0, window.lead : -4].tolist(), abs=1e-4)


def test_training_learns_verdicts_spans_and_devices(detector, tmp_path, journal):
    files = {"predictions": tmp_path / "predictions", "report": tmp_path / "report.json"}
    settings = Scoring(split="test", max_rows=None)
    score_detector(settings=settings, prepared=detector.parent / "prepared", model=detector, **files, journal=journal)
    result = read_json(tmp_path / "report.json")["starter"]
    assert result["macro_f1"]["low"] > 0.6 and result["calibration_error"] < 0.1
    assert result["span_f1"] > 0.5 and result["device_f1"] > 0.5
    assert "Demonstration only" in (detector / "README.md").read_text()


def test_a_probability_does_not_depend_on_its_batch(model):
    texts, contexts = [row.text for row in ROWS], [row.context for row in ROWS]
    together = model.predict(texts, contexts)
    alone = [model.predict([text], [turns])[0] for text, turns in zip(texts, contexts, strict=True)]
    assert [one.probability for one in alone] == pytest.approx([one.probability for one in together], abs=1e-5)


def test_only_flagged_texts_get_evidence_and_it_is_in_the_text(model):
    texts = [row.text.replace(" ", "  ").replace("'", "&#39;") for row in ROWS]
    predictions = model.predict(texts)
    assert {prediction.sarcastic for prediction in predictions} == {True, False}
    for text, prediction in zip(texts, predictions, strict=True):
        assert prediction.sarcastic == (prediction.probability > model.threshold)
        if prediction.sarcastic:
            assert prediction.evidence and prediction.evidence in text and set(prediction.devices) <= set(DEVICES)
        else:
            assert prediction.evidence is prediction.devices is None


def test_texts_without_words_get_a_status_and_no_verdict(model):
    found = model.predict(["", None, float("nan"), " \n", "[deleted]", "\u200b", "a " * 60_000, "ok \ud83d"])
    assert [item.status for item in found] == ["empty"] * 6 + ["too_long", "ok"]
    assert {(item.sarcastic, item.probability) for item in found[:-1]} == {(None, None)}


@given(st.lists(st.sampled_from(["rain", "again.", "[SEP]", "zzqq", "what?"]), min_size=1, max_size=300))
def test_windows_cover_every_token(model, words):
    (windows,) = model.encode([(" ".join(words), ["earlier " * 200])])
    at = model.inference
    assert {n for window in windows for n in range(window.start, window.end)} == set(range(len(windows[0].text)))
    assert len(windows) <= 1 + 4 * len(windows[0].text) // at.window_tokens
    for window in windows:
        assert len(window.ids) <= at.window_tokens + at.context_tokens + 3 and window.ids.count(at.separator_id) == 2


def test_the_end_of_a_long_text_is_read(model):
    filler = "The parcel came on Tuesday and I opened it at home. " * 60
    first, second = model.read([(filler + "Thanks.", []), (filler + "Oh great, just what I love, another delay!", [])])
    assert len(first) > 5 and first[-1].logit != pytest.approx(second[-1].logit, abs=1e-3)


def test_calibration_recovers_the_scale_and_keeps_long_texts_false_alarms_level():
    rng = np.random.default_rng(0)
    true = rng.normal(0, 2, 40_000)
    labels = (rng.random(len(true)) < expit(true)).astype(int)
    raw = 2 * true + 1
    at = calibrate([Sample(raw, np.ones(len(raw)), labels)])
    assert (at.scale, at.shift, at.threshold) == pytest.approx((0.5, -0.5, 0.5), abs=0.04)
    assert calibration_error(list(zip(labels, expit(at.scale * raw + at.shift), strict=True))) < 0.01
    assert calibration_error(list(zip(labels, expit(raw), strict=True))) > 0.08

    long = calibrate([Sample(raw + 1.5 * np.log(4), np.full(len(raw), 4), labels)], window_penalty=1.5)
    assert long.shift == pytest.approx(at.shift, abs=1e-3)

    def false_alarms(windows):
        best = rng.choice(raw[labels == 0], (20_000, windows)).max(1) - at.window_penalty * np.log(windows)
        return np.mean(expit(at.scale * best + at.shift) > at.threshold)

    assert all(false_alarms(windows) < false_alarms(1) + 0.04 for windows in (2, 8, 50))


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=12))
def test_the_best_run_has_the_greatest_sum(scores):
    start, end = best_run(scores)
    slices = [scores[a:b] for a in range(len(scores)) for b in range(a + 1, len(scores) + 1)]
    assert start < end and sum(scores[start:end]) == max(map(sum, slices))


@given(
    st.lists(st.sampled_from(["a", "b", " ", "\n", " .", "&amp;", "&nbsp;", "&x;"]), max_size=12).map("".join),
    st.data(),
)
def test_a_span_maps_back_to_the_original_text(original, data):
    tidied = tidy(original)
    if visible := [n for n, char in enumerate(tidied) if char != " "]:
        start, last = sorted(data.draw(st.sampled_from(visible)) for _ in range(2))
        found = original_span(original, tidied, start, last + 1)
        assert found in original and tidied[start : last + 1].replace(" ", "") in tidy(found).replace(" ", "")


def test_lessons_mark_the_segment_and_leave_unknown_targets_unknown(model):
    marks = {"segments": ["SO great"], "devices": ["hyperbole", "contrast"], "counterfactual": "rain is bad"}
    rows = with_twins([Example("a", "rain, so great today", ["well?"], 1, "a", marks)])
    ((twin, sarcastic),) = batches(rows, model.encode, 2)
    marked = [token for token, target in zip(sarcastic.ids, sarcastic.span, strict=True) if target == 1]
    assert model.encode.tokenizer.decode(marked) == "so great"
    assert sarcastic.targets == [1, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    assert twin.targets == [0] + [UNKNOWN] * 9 and set(twin.span) == {UNKNOWN}


def test_context_comes_and_goes_unless_the_sarcasm_is_in_it():
    rows = [
        Example("optional", "text", ["turn"], 1, "a"),
        Example("none", "text", [], 1, "b"),
        Example("needed", "text", ["oh great"], 1, "c", {"segments": ["oh great"]}),
    ]
    seen = {(row.id, bool(row.context)) for row in mixture({"d": rows}, {"d": 100}, random.Random(0))}
    assert seen == {("optional", True), ("optional", False), ("none", True), ("none", False), ("needed", True)}


def test_word_f1():
    assert word_f1("So great!", "rain, so great today") == pytest.approx(2 / 3)


def test_prediction_loads_no_training_library(detector):
    script = (
        f"import sys, deadpan.cli; deadpan.cli.main(['predict', 'Hi', '--model', '{detector}']); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "onnxruntime" in modules
    assert not {"torch", "transformers", "pandas", "scipy", "prefect", "mlflow", "dvc"} & set(modules)
