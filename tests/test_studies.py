"""The experiments and the ablation with tiny models, through the real command, Dask, DVC and MLflow."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from conftest import wait_until
from sklearn.metrics import accuracy_score, f1_score
from workspaces import ENVIRONMENT, call, configure, runs, steps_run

from deadpan.digests import digest
from deadpan.evaluation.arms import devices_of, read_arm
from deadpan.processes import free_port, leashed
from deadpan.records import read_json, read_jsonl, write_jsonl

ABLATION = {
    "arms": ["full", "correctness_only"],
    "seeds": [1, 2],
    "datasets": ["starter"],
    "stage_steps": [1, 1, 1],
    "max_rows": 40,
}


def predictions(root, pattern):
    return {path.name: digest(path) for path in (root / "reports/predictions").glob(pattern)}


@pytest.fixture(scope="module")
def ablated(trained, tmp_path_factory):
    root = shutil.copytree(trained, tmp_path_factory.mktemp("ablation") / "w", symlinks=True)
    configure(root, {"ablation": ABLATION, "policy.grpo.learning_rate": 1e-2})
    shutil.copytree(root, root.with_name("before"), symlinks=True)
    ran = steps_run(root, "dvc", "repro", "--single-item", "experiments/dvc.yaml:ablation")
    assert len(ran) == 2 + 4 + 1  # a first stage for each seed, the runs, and the tests
    return root


def test_the_ablation_follows_from_its_predictions_and_shows_in_dvc_and_mlflow(ablated):
    report = read_json(ablated / "reports/ablation.json")
    for run in report["runs"]:
        rows = read_jsonl(ablated / f"reports/predictions/{run['system']}/starter.jsonl")
        labels = [row["label"] for row in rows]
        guesses = [1 - row["label"] if row["predicted"] is None else row["predicted"] for row in rows]
        assert run["accuracy"] == pytest.approx(accuracy_score(labels, guesses))
        assert run["macro_f1"] == pytest.approx(f1_score(labels, guesses, average="macro"))
    assert [(test["a"], test["b"], test["seeds"]) for test in report["tests"]] == [("correctness_only", "full", 2)]
    assert len(set(predictions(ablated, "ablation_*").values())) == 4
    tracked = {run.data.tags["deadpan.arm"]: run.data.metrics for run in runs(ablated, "tags.`deadpan.seed` = '2'")}
    assert ["win_rate/emotion" in tracked[arm] for arm in ABLATION["arms"]] == [True, False]
    assert "full/starter/accuracy" in call(ablated, "dvc", "metrics", "show", "--json").stdout
    assert "ablation.png" in call(ablated, "dvc", "plots", "show", "--json").stdout


def test_a_new_seed_runs_alone_and_a_failed_run_loses_no_other(ablated, tmp_path):
    root = shutil.copytree(ablated, tmp_path / "w", symlinks=True)
    configure(root, {"ablation.seeds": [1, 2, 3]})
    (root / "flows/studies.py").write_text(
        (root / "flows/studies.py").read_text()
        + """
import deadpan.evaluation.policy_arms as arms
real = arms.train_arm
arms.train_arm = lambda **given: 1 / 0 if given["dimensions"] else real(**given)
"""
    )
    failed = call(root, "deadpan", "run", "ablation", code=2)
    assert "1 runs failed, first ablation_full_seed3" in failed.stderr
    ran = set(re.findall(r"^(ablation_\w+): done in", failed.stderr, re.MULTILINE))
    assert ran == {"ablation_stage_1_seed3", "ablation_correctness_only_seed3"}
    assert (
        len(read_json(root / "reports/ablation.json")["runs"]) == 5
        and "failed" in (root / "reports/index.html").read_text()
    )


def test_two_dask_workers_match_the_local_run_though_one_is_killed(ablated):
    root, port = ablated.with_name("before"), free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = ["dask", "worker", address, *local, "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
    with ExitStack() as running:
        running.enter_context(leashed(["dask", "scheduler", *local, "--port", str(port)], ENVIRONMENT))
        logs = [root.parent / f"worker{n}.log" for n in range(2)]
        for log in logs:
            command = [*worker, "--pid-file", str(log.with_suffix(".pid"))]
            running.enter_context(leashed(command, ENVIRONMENT, stderr=running.enter_context(log.open("w"))))
        variables = ENVIRONMENT | {"DASK_SCHEDULER_ADDRESS": address}
        flow = running.enter_context(subprocess.Popen(["deadpan", "run", "ablation"], cwd=root, env=variables))
        wait_until(
            lambda: flow.poll() is not None or re.search(r"ablation_(full|corr)\w+: running", logs[0].read_text()), 300
        )
        os.kill(int(logs[0].with_suffix(".pid").read_text()), 9)
        assert flow.wait() == 0
    assert "done in" in logs[1].read_text()
    assert predictions(root, "ablation_*") == predictions(ablated, "ablation_*")


def test_an_arm_that_resumes_from_the_shared_stage_is_the_policy_trained_in_one_go(ablated, tmp_path):
    root = shutil.copytree(ablated, tmp_path / "w", symlinks=True)
    configure(root, {"seed": 1, "policy.grpo.stage_steps": ABLATION["stage_steps"], "evaluation.max_rows": 40})
    for step in ("policy_grpo", "evaluate_reasoner"):
        call(root, "deadpan", "step", step)
    whole, arm = (
        read_jsonl(root / f"reports/predictions/{name}/starter.jsonl") for name in ("reasoner", "ablation_full_seed1")
    )
    assert [row["probability"] for row in arm] == pytest.approx([row["probability"] for row in whole], abs=1e-4)


def test_the_experiments_on_real_benchmarks(moved, mirror, base, encoder, provider):
    training = {"epochs": 2, "batch_size": 32, "learning_rate": 1e-3, "max_tokens": 48, "max_rows": 128}
    study = {"base": encoder.model_dump(), "training": training, "seeds": [1], "extra_seeds": [2]}
    study |= {"datasets": ["semeval"], "arms": ["full", "without_dca", "without_cda", "mustard", "csc"]}
    llms = {
        "tiny": {"provider": "local", "model": base.name, "max_tokens": 4},
        "hosted": {"provider": "server", "model": "m"},
    }
    changes = {
        "data.datasets": ["semeval", "redsd", "mustard", "starter"],
        "detector.training.datasets": {"starter": 1},
        "policy.prompts.datasets": ["starter"],
        "llm.providers.server.url": provider.url("openai"),
        "experiments": {
            "datasets": ["semeval"],
            "encoders": {"tiny_bert": study},
            "llms": llms,
            "fine_tuning": {"steps": 25, "batch_size": 4, "learning_rate": 2e-2},
        },
    }
    configure(moved, changes)
    call(moved, "deadpan", "run", "experiments", DEADPAN_DATA_MIRROR=os.environ["DEADPAN_DATA_MIRROR"])

    report = read_json(moved / "reports/experiments.json")
    results = {(result["name"], result["arm"]): result for result in report["results"]}
    assert "duplex" in results["tiny_bert", "full"]["not_run"] and "csc" in results["tiny_bert", "csc"]["not_run"]
    assert results["hosted", "five_shot"]["scores"]["semeval"]["unparsed"] == 0
    assert ("tiny", "fine_tuned") in results and ("hosted", "fine_tuned") not in results
    assert set(results["tiny_bert", "semeval_distributed"]["scores"]) == {"semeval", "semeval_distributed"}
    for result in results.values():
        for dataset, found in result["scores"].items():
            (rows,) = (
                read_jsonl(moved / f"reports/predictions/{system}/{dataset}.jsonl") for system in result["systems"]
            )
            guesses = [1 - row["label"] if row["predicted"] is None else row["predicted"] for row in rows]
            assert found["macro_f1"]["value"] == pytest.approx(
                f1_score([row["label"] for row in rows], guesses, average="macro")
            )
    assert [(test["a"], test["seeds"]) for test in report["table_8_tests"]] == [("without_cda", 2)]
    assert json.loads(call(moved, "dvc", "status", "--json", "experiments/dvc.yaml:experiments").stdout) == {}

    test = read_jsonl(moved / "data/prepared/redsd/test.jsonl")
    write_jsonl(moved / "data/prepared/redsd/test.jsonl", [row | {"text": "<script>|&"} for row in test])
    call(moved, "deadpan", "report")
    page = (moved / "reports/index.html").read_text()
    assert all(f"Table {n}" in page for n in (1, 2, 5, 6, 7, 8, 9)) and "not run" in page and "[82.1]" in page
    assert "&lt;script&gt;" in page and "<script" not in page and "http" not in page.replace("http-equiv", "")
    table_5 = [line.split("|")[1:6] for line in (moved / "reports/tables/redsd_table_5.md").read_text().splitlines()]
    unparsed = {tuple(map(str.strip, cells[:2])): cells[4].strip() for cells in table_5 if cells}
    assert int(unparsed["tiny", "zero_shot"]) == results["tiny", "zero_shot"]["scores"]["redsd"]["unparsed"] > 0
    assert "\\<script\\>\\|" in (moved / "reports/tables/redsd_table_9.md").read_text()
    assert "\\&" in (moved / "reports/tables/redsd_table_9.tex").read_text()

    arms = {
        name: read_arm(name, "test", moved / "data/prepared", None, None)
        for name in ("without_dca", "irony_only", "random_subset")
    }
    assert len({len(arm.train) for arm in arms.values()}) == 1
    assert all("irony" in devices_of(row) for row in arms["irony_only"].train)
    assert (
        len({row.id for row in arms["irony_only"].train}) == len({row.id for row in arms["random_subset"].train}) < 500
    )
