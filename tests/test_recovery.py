"""Kills and outages. Set DEADPAN_KILLS for more kills than the one that CI has time for."""

import os
import random
import re
import shutil
import subprocess
import time

import psutil
import pytest
from conftest import MemoryJournal, wait_until
from test_grpo import random_adapter, trainable, trainer_for
from workspaces import ENVIRONMENT, call, client, configure, dvc_status, outputs, runs

from deadpan.digests import digest
from deadpan.errors import DeadpanError
from deadpan.llm.training import run_trainer
from deadpan.pipeline.tracking_store import ui_command
from deadpan.pipeline.workspace import Workspace
from deadpan.processes import await_server, free_port, leashed

INTERVALS = {"detector": "detector.training", "policy_grpo": "policy.grpo"}


@pytest.mark.parametrize("trial", range(int(os.environ.get("DEADPAN_KILLS", 1))))
def test_a_run_killed_at_a_random_moment_ends_with_the_same_bytes(trained, tmp_path, trial):
    """Kills are spread over the run. Little of it is training, so every third waits for a checkpoint."""
    root, rng, log = tmp_path / "w", random.Random(trial), tmp_path / "log"
    call(tmp_path, "deadpan", "init", "w")
    shutil.copy(trained / "params.yaml", root)
    step, whole = list(INTERVALS)[trial % 2], runs(trained, "attributes.run_name = 'train'")[0].info
    with log.open("w") as out, subprocess.Popen(["deadpan", "run"], cwd=root, env=ENVIRONMENT, stderr=out) as run:
        if trial % 3 == 0:
            wait_until(lambda: list(root.glob(f".deadpan/work/{step}-*/checkpoints/checkpoint-*/whole")), 300)
            time.sleep(rng.uniform(0, 0.3))
        elif trial == 1:  # while the databases are made
            time.sleep(rng.uniform(1, 6))
        else:
            wait_until(lambda: "fetch: running" in log.read_text(), 300)
            time.sleep((trial % 10 + rng.random()) / 10 * (whole.end_time - whole.start_time) / 1000)
        family, unfinished = psutil.Process(run.pid).children(recursive=True), run.poll() is None
        run.kill()
    assert unfinished and not psutil.wait_procs(family, timeout=30)[1]
    print("killed after:", re.findall(r"\w+: (?:running|done)", log.read_text())[-1:])
    again = call(root, "deadpan", "run").stderr
    assert set.intersection(*(set(re.findall(r"(\w+): done in", text)) for text in (log.read_text(), again))) <= {
        "fetch"  # unreachable, so always tried again
    }
    assert outputs(root) == outputs(trained) and dvc_status(root) == {}
    assert [len(client(root).search_model_versions(f"name = '{kind}'")) for kind in ("detector", "reasoner")] == [1, 1]
    assert not runs(root, "attributes.status = 'RUNNING'")
    for killed in runs(root, "attributes.status = 'KILLED'"):
        name, losses = killed.info.run_name, client(root).get_metric_history(killed.info.run_id, "loss")
        if name in INTERVALS and (
            resumed := re.search(rf"{name}: resuming.*?(\d+)/\d+ \[00:00<\?, \?step", again, re.S)
        ):
            repeated = max((point.step for point in losses), default=0) - int(resumed[1])
            print(f"{name} repeated {repeated} steps")
            assert repeated <= Workspace.open(root).params.at(INTERVALS[name]).checkpoint_steps
    assert trial % 3 or re.search(rf"{step}: resuming.*?\b[1-9]\d*/\d+ \[00:00<\?, \?step", again, re.S)


def test_a_run_killed_after_its_last_checkpoint_takes_no_extra_step(base, tmp_path):
    models = [random_adapter(base), random_adapter(base)]
    for model in models:
        history = run_trainer(trainer_for(model, base, MemoryJournal(tmp_path), steps=3), MemoryJournal(tmp_path))
        assert [entry["step"] for entry in history] == [1, 2, 3]
    assert all(a.allclose(b, atol=1e-5) for a, b in zip(*map(trainable, models), strict=True))


def test_a_tracking_server_that_stops_costs_no_training(moved):
    configure(moved, {"policy.start.steps": 150})
    port, before, command = free_port(), digest(moved / "models/reasoner_start"), ("deadpan", "step", "policy_start")
    server = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    with leashed(ui_command(moved, port), ENVIRONMENT) as process:
        await_server("MLflow", f"http://127.0.0.1:{port}/health", process)
        step = subprocess.Popen(command, cwd=moved, env=ENVIRONMENT | server, stderr=subprocess.PIPE, text=True)
        wait_until(lambda: list(moved.glob(".deadpan/work/policy_start-*")))
    errors = step.communicate()[1]
    assert (
        step.returncode == 2 and "MLflow cannot use the server" in errors.splitlines()[-1] and "Traceback" not in errors
    )
    assert "policy_start: cached" in call(moved, *command).stderr
    assert digest(moved / "models/reasoner_start") != before


def test_a_full_disk_is_named_whichever_library_meets_it(moved):
    with pytest.raises(DeadpanError, match=r"disk that holds .* is full"), Workspace.open(moved).locked():
        try:
            with open("/dev/full", "w") as full:  # noqa: PTH123
                full.write("weights")
        except OSError:
            raise RuntimeError("unexpected position 64 in the archive") from None
