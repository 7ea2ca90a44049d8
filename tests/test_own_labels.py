import csv
import json
from itertools import cycle

import pytest
from sklearn.metrics import f1_score

import deadpan
from deadpan.cli import main
from deadpan.config.fields import OwnFile
from deadpan.config.params import profile_file, read_params
from deadpan.data.benchmarks import starter
from deadpan.data.prepare import prepare
from deadpan.errors import DeadpanError
from deadpan.records import SPLITS, read_examples, read_json, write_json
from deadpan.tables.labelled import read_labelled

SPELLINGS = {1: ["1", "Yes", "TRUE", " Sarcastic", "1.0"], 0: ["0", "no", "False", "not sarcastic", "Not"]}


@pytest.fixture
def labelled(tmp_path):
    """A file whose labels are the opposite of what the detector has learnt."""
    spellings = {label: cycle(words) for label, words in SPELLINGS.items()}
    rows = [(row.text, 1 - row.label) for row in starter(tmp_path).rows[1000:1600]]
    with (tmp_path / "mine.csv").open("w", newline="") as file:
        lines = [(text, next(spellings[label])) for text, label in rows]
        csv.writer(file).writerows([("Comment", "Is sarcastic?"), *lines, ("", ""), ("no label yet", "")])
    return tmp_path / "mine.csv", rows


def test_labels_are_read_as_people_type_them(labelled):
    rows, skipped = read_labelled(labelled[0], "mine")
    assert [row.label for row in rows] == [label for _, label in labelled[1]]
    assert skipped == {"without a text": 1, "without a label": 1}


@pytest.mark.parametrize("label", ["maybe", "-1", "2", "0.1", "10"])
def test_an_unclear_label_is_never_guessed(tmp_path, label):
    (tmp_path / "a.csv").write_text(f"text,label\none,1\ntwo,{label}\n")
    with pytest.raises(DeadpanError, match=f"Row 3 of a.csv has the label '{label}'"):
        read_labelled(tmp_path / "a.csv", "a")


def test_evaluate_gives_metrics_thresholds_and_errors(labelled, detector, capsys):
    file, rows = labelled
    assert main(["evaluate", str(file), "--model", str(detector), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    predictions = deadpan.load(detector).predict([text for text, _ in rows])
    expected = f1_score([label for _, label in rows], [p.label for p in predictions], average="macro")
    assert report["macro_f1"]["value"] == pytest.approx(expected)
    assert [at["macro_f1"] for at in report["thresholds"] if at["threshold"] == report["threshold"]] == [
        pytest.approx(expected)
    ]
    worst = report["false_alarms"][0]
    plain = [p.probability for p, (_, label) in zip(predictions, rows, strict=True) if not label]
    assert worst["probability"] == pytest.approx(max(plain), abs=1e-5) and rows[worst["row"] - 2][1] == 0
    assert main(["evaluate", str(file), "--model", str(detector)]) == 0
    assert "Worst misses" in capsys.readouterr().out


def test_train_adapts_and_never_overwrites(labelled, detector, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("deadpan.detector.adapting._LEARNING_RATE", 2e-3)  # a model this tiny needs more
    command = ["train", str(labelled[0]), "--model", str(detector), "--output", str(tmp_path / "mine")]
    assert main(command) == 0
    report = read_json(tmp_path / "mine/adaptation.json")
    assert report["after"]["macro_f1"]["low"] > report["before"]["macro_f1"]["high"]
    assert main(command) == 2 and "exists already" in capsys.readouterr().err
    assert "`starter`: Invented." in (tmp_path / "mine/README.md").read_text()

    main(["evaluate", str(labelled[0]), "--model", str(tmp_path / "mine"), "--json"])
    again = json.loads(capsys.readouterr().out)
    assert again["seen_in_training"] >= report["rows"]["train"] + report["rows"]["dev"]
    assert again["n"] == pytest.approx(report["rows"]["test"], abs=3)
    assert again["accuracy"]["value"] == pytest.approx(report["after"]["accuracy"]["value"], abs=0.05)


def test_train_takes_a_survey_with_long_answers_and_a_bare_tag(labelled, detector, tmp_path):
    rows = [(text, label, "How was it?") for text, label in labelled[1][:60]]
    rows += [
        ("#sarcasm", 1, ""),
        ("Thanks a lot!", 0, ""),
        ("Thanks a lot...", 1, ""),
        ("It came. " * 200 + "Joy.", 1, ""),
    ]
    with (tmp_path / "survey.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "context"), *rows])
    assert main(["train", str(tmp_path / "survey.csv"), "--model", str(detector), "--output", str(tmp_path / "m")]) == 0
    removed = read_json(tmp_path / "m/adaptation.json")["removed"]
    assert removed["only a label tag, or too long"] == 1 and "duplicate with both labels" not in removed


def test_train_refuses_a_file_with_one_class(detector, tmp_path, capsys):
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(f"text {n},yes\n" for n in range(50)))
    assert main(["train", str(tmp_path / "a.csv"), "--model", str(detector), "--output", str(tmp_path / "m")]) == 2
    assert "50 sarcastic and 0 other" in capsys.readouterr().err and not (tmp_path / "m").exists()


def test_a_users_file_is_prepared_like_a_benchmark(labelled, tmp_path, journal):
    write_json(tmp_path / "raw/index.json", {})
    files = {"raw": tmp_path / "raw", "own": tmp_path, "out": tmp_path / "out"}
    files |= {"quarantine": tmp_path / "bad.jsonl", "report": tmp_path / "audit.json"}
    gate = read_params(profile_file("cpu")).gate
    prepare(files={"mine": OwnFile(file="mine.csv")}, sarc_context=True, gate=gate, **files, journal=journal)
    assert all(read_examples(tmp_path / f"out/mine/{split}.jsonl") for split in SPLITS)
    assert read_json(tmp_path / "audit.json")["mine"]["removed"]["without a label"] == 1
