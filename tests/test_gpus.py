"""Pinning, queueing and refusing, with real processes and imagined GPUs."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import yaml
from conftest import MemoryJournal, wait_until

from deadpan.config.params import profile_file, read_params
from deadpan.errors import DeadpanError
from deadpan.pipeline import gpus
from deadpan.pipeline.placement import run_placed
from deadpan.pipeline.steps import Step

CARDS = [gpus.Gpu(f"GPU-{n}", "Imagined", 10**9) for n in range(3)]


@pytest.fixture(autouse=True)
def machine(monkeypatch, tmp_path):
    monkeypatch.setattr(gpus, "visible_gpus", lambda: CARDS)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))


def planned(tmp_path, policy_changes=None, **hardware):
    settings = yaml.safe_load(profile_file("quick").read_text())
    settings["hardware"] |= hardware
    settings["policy"] |= policy_changes or {}
    (tmp_path / "params.yaml").write_text(yaml.safe_dump(settings))
    return read_params(tmp_path / "params.yaml")


def occupy(*, folder, until, journal):
    """Runs in the job's process: waits until that many jobs have started."""
    gpu, started = os.environ["CUDA_VISIBLE_DEVICES"], time.time()
    (folder / f"{os.getpid()}.started").touch()
    wait_until(lambda: len(list(folder.glob("*.started"))) >= until)
    journal.note(gpu)
    return {"started": started, "ended": time.time(), "pid": os.getpid()}


def fail(*, journal):
    raise DeadpanError("the job's own words")


def test_three_jobs_share_two_gpus_in_processes_of_their_own(tmp_path):
    params = planned(tmp_path, judges=[1, 2], policy=[0])

    def job(_):
        journal, devices, step = MemoryJournal(tmp_path), [], Step("job", "test_gpus:occupy", role="judges")
        metrics = run_placed(step, {"folder": tmp_path, "until": 2}, journal, params, tmp_path, devices.append)
        assert devices == [f"{journal.notes[0]}: Imagined"] and metrics["gpu_hours"] > 0 < metrics["peak_memory_gb"]
        return metrics | {"gpu": journal.notes[0]}

    with ThreadPoolExecutor(3) as pool:
        first, second, third = sorted(pool.map(job, range(3)), key=lambda run: run["started"])
    assert {first["gpu"], second["gpu"]} == {"GPU-1", "GPU-2"}
    assert third["started"] > next(run["ended"] for run in (first, second) if run["gpu"] == third["gpu"])
    assert len({os.getpid(), first["pid"], second["pid"], third["pid"]}) == 4
    with pytest.raises(DeadpanError, match="the job's own words"):
        run_placed(Step("job", "test_gpus:fail", role="policy"), {}, MemoryJournal(tmp_path), params, tmp_path, print)


def test_killing_the_flow_ends_its_job_and_frees_the_gpu(tmp_path):
    script = f"""
from test_gpus import *
from deadpan.pipeline.worker import call_apart
with gpus.borrow(CARDS[:1], 1) as held:
    folder = Path({str(tmp_path)!r})
    call_apart("test_gpus:occupy", dict(folder=folder, until=9), MemoryJournal(folder), ["0"], 1, [*held.values()])
"""
    with subprocess.Popen([sys.executable, "-c", script]) as flow:
        (started,) = wait_until(lambda: list(tmp_path.glob("*.started")))
        with gpus.borrow(CARDS[:2], 1) as held:
            assert list(held) == CARDS[1:2]
        flow.kill()
    with gpus.borrow(CARDS[:1], 1):
        assert not psutil.pid_exists(int(started.stem))


@pytest.mark.parametrize(
    ("hardware", "message"),
    [
        ({"judges": [0], "policy": [3]}, "names GPU 3, and PyTorch sees 3"),
        ({"judges": [0], "policy": []}, "both need a GPU"),
        ({"judges": [0, 0], "policy": [1]}, "lists a GPU twice"),
        ({"judges": [0], "policy": [0], "vllm": True}, "vLLM needs its own"),
        ({"judges": [0], "policy": [1], "rollout": [2]}, "needs hardware.vllm"),
        ({"judges": [0], "policy": [1], "vllm": True}, "no `vllm` command"),
        ({"judges": [0], "policy": [0, 1, 2]}, "must divide"),
    ],
)
def test_an_impossible_plan_is_refused(tmp_path, monkeypatch, hardware, message):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DeadpanError, match=message):
        gpus.check_plan(planned(tmp_path, **hardware))


def test_weights_that_cannot_fit_are_refused(tmp_path, base, monkeypatch):
    params = planned(tmp_path, {"base": base.model_dump(), "lora": None}, judges=[0], policy=[1])
    params = params.model_copy(update={"grm": params.grm.model_copy(update={"base": base})})
    gpus.check_memory(params)
    monkeypatch.setattr(gpus, "visible_gpus", lambda: [gpus.Gpu(str(n), "Small", 10**6) for n in range(2)])
    with pytest.raises(DeadpanError, match=r"each GPU of hardware\.policy"):
        gpus.check_memory(params)
