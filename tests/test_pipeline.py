"""The whole train flow with a tiny model, through the real command, Prefect, DVC and MLflow."""

import csv
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from workspaces import ENVIRONMENT, call, client, configure, dvc_status, outputs, runs, steps_run

import deadpan
from deadpan.cli import main
from deadpan.digests import digest
from deadpan.errors import DeadpanError
from deadpan.pipeline.steps import STEPS
from deadpan.records import DIMENSIONS, read_json, read_jsonl


def test_every_stage_changes_weights_and_the_summary_is_frank(trained):
    versions = [
        read_json(path)["version"]
        for path in (trained / "models").rglob("deadpan.json")
        if "champions" not in path.parts
    ]
    assert len(set(versions)) == len(versions) == 10
    stages = read_json(trained / "reports/policy_stages.json")
    assert [stage["total_weight_change"] > 0 for stage in stages.values()] == [True] * 3
    assert read_json(trained / "models/reasoner/deadpan.json")["demonstration"]
    summary = (trained.parent / "stdout").read_text()
    assert all(part in summary for part in ("cannot be reached", "sampled", "before GRPO", "deadpan predict"))


def test_reports_follow_from_the_stored_predictions(trained):
    for system in ("reasoner", "reasoner_start"):
        rows = read_jsonl(trained / f"reports/predictions/{system}/starter.jsonl")
        report = read_json(trained / f"reports/metrics/{system}.json")["starter"]
        assert report["accuracy"]["value"] == sum(row["label"] == row["predicted"] for row in rows) / len(rows)
        assert (report["n"], report["sampled"]) == (len(rows), True)
    curves = read_json(trained / "reports/k_scaling.json")
    assert [list(curves[name]["mismatched"]) for name in DIMENSIONS] == [["1", "2", "4", "8", "16"]] * 3


def test_mlflow_has_a_parent_with_a_child_for_each_step(trained):
    (parent,) = runs(trained, "tags.`deadpan.flow` = 'train'")
    children = {run.info.run_name: run for run in runs(trained, f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")}
    assert set(children) == {*STEPS, "promote_detector", "promote_reasoner"}
    assert {run.info.status for run in [parent, *children.values()]} == {"FINISHED"}
    assert parent.data.params["policy.grpo.group_size"] == "16"
    assert parent.data.tags["output.data/prepared"] == digest(trained / "data/prepared")
    curve = client(trained).get_metric_history(
        children["grm_score_emotion"].info.run_id, "k_scaling/emotion/mismatched"
    )
    assert sorted(point.step for point in curve) == [1, 2, 4, 8, 16]
    logged = {"kl", "reward_std", "grad_norm", "weight_change", "rewards/format", "rewards/context", "win_rate/emotion"}
    assert logged <= set(children["policy_grpo"].data.metrics)
    artifacts = [file.path for file in client(trained).list_artifacts(children["policy_grpo"].info.run_id)]
    assert "grpo_completions.json" in artifacts


def test_a_whole_run_and_a_prediction_contact_loopback_alone(trained, tmp_path):
    record = shutil.copy(trained.parent / "hosts", tmp_path)
    for model in ("models/detector", "models/reasoner"):
        call(trained, "deadpan", "predict", "--model", model, "Oh great.", HOSTS_RECORD=record)
    assert {"127.0.0.1"} <= set(Path(record).read_text().split()) <= {"127.0.0.1", "::1", "localhost"}


def test_a_moved_workspace_trains_nothing_restores_outputs_and_keeps_its_artifacts(moved, trained):
    assert dvc_status(moved) == {}
    shutil.rmtree(moved / "models/grm/context")
    (moved / "data/prepared/starter/train.jsonl").write_text("altered")
    assert steps_run(moved) == set()
    assert outputs(moved) == outputs(trained) and dvc_status(moved) == {}
    plots = runs(moved, "tags.`deadpan.step` = 'k_scaling'")
    assert len(plots) == 2
    for run in plots:
        assert run.info.artifact_uri.startswith(moved.as_uri())
        assert "k_scaling.png" in [file.path for file in client(moved).list_artifacts(run.info.run_id)]


def test_settings_a_b_a_rerun_only_what_depends_on_them_in_either_tool(moved, trained):
    configure(moved, {"policy.grpo.beta": 0.5})
    assert steps_run(moved, "dvc", "repro") == {"policy_grpo", "evaluate_reasoner"}
    assert digest(moved / "models/reasoner") != digest(trained / "models/reasoner")
    assert len(runs(moved, "tags.`deadpan.flow` = 'dvc repro'")) == 1
    assert steps_run(moved) == set()
    configure(moved, {"policy.grpo.beta": 0.04})
    assert steps_run(moved) == set()
    assert outputs(moved) == outputs(trained) and dvc_status(moved) == {}


def test_a_step_gives_the_same_bytes_again_and_a_damaged_store_is_not_trusted(moved, trained):
    (stored,) = (moved / ".deadpan/store").glob("grm_grpo_emotion-*/models/grm/emotion/weights/*.safetensors")
    stored.write_bytes(b"damaged")
    assert steps_run(moved, "deadpan", "run", "--refresh", "policy_grpo") == {"grm_grpo_emotion", "policy_grpo"}
    assert outputs(moved) == outputs(trained)


def test_a_killed_step_resumes(moved):
    configure(moved, {"policy.start.steps": 200})
    command = ("deadpan", "step", "policy_start")
    before = digest(moved / "models/reasoner_start")
    with subprocess.Popen(command, cwd=moved, env=ENVIRONMENT) as process:
        while process.poll() is None and not list(moved.glob(".deadpan/work/*/checkpoints/*/whole")):
            time.sleep(0.02)
        process.kill()
    assert digest(moved / "models/reasoner_start") == before
    assert "policy_start: resuming" in call(moved, *command).stderr
    resumed = digest(moved / "models/reasoner_start")
    call(moved, *command, "--refresh")
    assert digest(moved / "models/reasoner_start") == resumed != before


def test_a_missing_model_and_a_corrupt_download_each_give_one_message(moved, tmp_path):
    for dataset in read_json(moved / "data/sources.json").values():
        for file in dataset["files"].values():
            (tmp_path / file["path"]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file["path"]).write_text("cut off")
    failed = call(moved, "deadpan", "run", code=2, DEADPAN_DATA_MIRROR=str(tmp_path))
    assert re.fullmatch(r"fetch: running\ndeadpan: The download of \S+ is corrupt.*\n", failed.stderr)
    configure(moved, {"policy.base.name": "nobody/nothing"})
    failed = call(moved, "deadpan", "run", code=2, HF_HUB_OFFLINE="1")
    assert re.fullmatch(r"deadpan: The model nobody/nothing .*\n", failed.stderr)


def test_benchmark_text_is_never_pushed(moved, tmp_path):
    call(moved, "dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    call(moved, "dvc", "push")
    pushed = [path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()]
    assert (moved / "models/reasoner/weights/adapter_model.safetensors").read_bytes() in pushed
    assert not any(b'"text": "' in content and b'"template"' not in content for content in pushed)


def test_a_copied_model_predicts_and_gives_no_verdict_where_it_has_none(trained, tmp_path):
    model = deadpan.load(shutil.copytree(trained / "models/reasoner", tmp_path / "model"))
    texts = ["Oh great, rain.", " \n", None, "word " * 3000, "x" * 10_000_000, "Oh  great , rain.", "Fine \ud83d"]
    found = model.predict(texts, [[], [], [], [], [], ["far too long " * 1000], ["How was it?"]])
    assert [item.status for item in found] == ["ok", "empty", "empty", "too_long", "too_long", "ok", "ok"]
    assert all((item.sarcastic is None) == (item.probability is None) == (item.status != "ok") for item in found)
    assert list(found[0].reasoning) == list(DIMENSIONS)
    assert found[0].probability == pytest.approx(found[5].probability, abs=1e-4)
    assert [model.predict(texts[:1], threshold=cut)[0].sarcastic for cut in (0, 1)] == [True, False]
    assert model.predict([]) == []
    model.inference.max_completion_tokens = 5
    assert model.predict(texts[:1])[0].status == "unparsed"
    for arguments in (["one string"], [["a"], ["a turn"]], [["a"], []], [[3]], [["a"], None, 1.5]):
        with pytest.raises(DeadpanError):
            model.predict(*arguments)


def test_the_predict_command_explains_and_loads_no_pipeline_library(trained, capsys):
    arguments = ["predict", "--json", "--model=models/reasoner", "Oh great.", ""]
    script = f"import sys; from deadpan.cli import main; main({arguments}); print(*sys.modules)"
    first, second, modules = call(trained, sys.executable, "-c", script).stdout.splitlines()
    assert set(json.loads(first)) == {"status", "sarcastic", "probability", "reasoning", "model"}
    assert json.loads(second)["sarcastic"] is None
    assert not {"prefect", "mlflow", "dvc", "trl", "great_expectations"} & set(modules.split())
    assert main(["predict", "Oh great.\x1b[2J", "--context", "Rain.", "--model", str(trained / "models/reasoner")]) == 0
    printed = capsys.readouterr().out
    assert all(f"  {name}: " in printed for name in DIMENSIONS) and "\x1b" not in printed


def test_explained_rows_count_towards_the_detectors_drift(moved):
    shutil.rmtree(moved / ".deadpan/scores", ignore_errors=True)
    (moved / "new.txt").write_text("Oh great.\nIt rains.\n")
    call(moved, "deadpan", "predict", "--explain", "--threshold", "0", "--input", "new.txt")
    assert json.loads(call(moved, "deadpan", "status", "--json").stdout)["models"]["detector"]["drift"]["scores"] == 2


def test_explain_adds_reasoning_to_flagged_rows_only(trained):
    def lines(threshold):
        done = call(trained, "deadpan", "predict", "--explain", "--json", "--threshold", threshold, "Oh great.", "")
        return [
            set(json.loads(line)) - {"status", "sarcastic", "probability", "model"} for line in done.stdout.splitlines()
        ]

    assert lines("0") == [{"evidence", "devices", "reasoning", "reasoner_agrees"}, set()]
    assert lines("1") == [set(), set()]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no model at"),
        (lambda folder: shutil.rmtree(folder / "weights"), "is missing"),
        (lambda folder: (folder / "weights/adapter_model.safetensors").write_text("cut"), "damaged"),
        (lambda folder: (folder / "deadpan.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "deadpan.json").write_text('{"format": 99}'), "later release"),
    ],
)
def test_a_bad_model_folder_gives_one_message(trained, tmp_path, capsys, damage, message):
    damage(shutil.copytree(trained / "models/reasoner", tmp_path / "model"))
    assert main(["predict", "text", "--model", str(tmp_path / "model")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_synthesis_feeds_training_pays_once_and_stores_no_key(moved, provider, encoder):
    with (moved / "data/own/mine.csv").open("w", newline="") as file:
        rows = [(f"Review {n}: {n * 7919:x} {n * 104729:x} {n**3:x}", n % 2) for n in range(160)]
        csv.writer(file).writerows([("text", "label"), *rows])
    role, key = {"provider": "paid", "model": "m"}, "sk-test-0123456789"
    paid = {"api": "openai", "url": provider.url("openai"), "key_variable": "TEST_KEY", "prices": {"m": [1, 1]}}
    changes = {
        "data.files": {"mine": {"file": "mine.csv"}},
        "llm.providers": {"paid": paid},
        "pairs.starter": False,
        **{f"synthesis.{name}": value for name, value in (("teacher", role), ("critic", role), ("panel", [role] * 2))},
        "synthesis.reasoning": {"datasets": {"mine": None}, "negatives": ["irrelevant"]},
        "synthesis.counterfactuals.datasets": {"starter": 20},
        "synthesis.quality": {"samples": 3, "scorer": encoder.model_dump(), "scorer_layer": 1},
    }
    configure(moved, changes)
    assert "synthesis.enabled" in call(moved, "deadpan", "run", "synthesize", code=2).stderr
    configure(moved, {"synthesis.enabled": True})
    assert "llm.max_cost" in call(moved, "deadpan", "run", "synthesize", code=2).stderr and not provider.calls
    configure(moved, {"llm.max_cost": 5})
    assert "model-rated" in call(moved, "deadpan", "run", "synthesize", TEST_KEY=key).stdout
    calls = len(provider.calls)
    call(moved, "dvc", "repro", "grm_shared", "detector")
    call(moved, "deadpan", "step", "synthesize_reasoning", "--refresh")
    assert len(provider.calls) == calls
    assert read_json(moved / "models/grm/shared/deadpan.json")["datasets"] == ["mine"]
    assert "With rewrites that are model-written" in (moved / "models/detector/README.md").read_text()
    run = runs(moved, "tags.`deadpan.step` = 'synthesize_reasoning'")[0]
    assert run.data.metrics["gate/pairs/checked"] == run.data.metrics["pairs/kept"] > 200
    assert "quarantined_reasoning.html" in [file.path for file in client(moved).list_artifacts(run.info.run_id)]
    assert not [path for path in moved.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]
