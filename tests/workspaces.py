"""Drive a workspace as a user does: by its commands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml
from mlflow import MlflowClient

from deadpan.digests import digest
from deadpan.pipeline.steps import STEPS

ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "DEADPAN_DATA_MIRROR": "http://127.0.0.1:9",
    "PYTHONPATH": str(Path(__file__).parent / "loopback_only"),
}


def call(root, *command, code=0, **variables):
    done = subprocess.run(command, cwd=root, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def steps_run(root, *command):
    """Apart from those that judge a new model against the champion."""
    done = call(root, *(command or ("deadpan", "run")))
    return set(re.findall(r"^(?!select_)(\w+): done in", done.stderr, re.MULTILINE)) - {
        "fetch"
    }  # unreachable, so always retried


def configure(root, changes):
    settings = yaml.safe_load((root / "params.yaml").read_text())
    for key, value in changes.items():
        *sections, name = key.split(".")
        section = settings
        for part in sections:
            section = section[part]
        section[name] = value
    (root / "params.yaml").write_text(yaml.safe_dump(settings))


def outputs(root):
    return {path: digest(root / path) for step in STEPS.values() for path in step.outputs.values()}


def dvc_status(root):
    return json.loads(
        call(root, "dvc", "status", "--json", "dvc.yaml", *(path.name for path in root.glob("?*.dvc"))).stdout
    )


def client(root):
    return MlflowClient(f"sqlite:///{root}/mlflow/mlflow.db")


def runs(root, condition):
    return client(root).search_runs([client(root).get_experiment_by_name("deadpan").experiment_id], condition)


def make_tiny(root, base, encoder):
    call(root.parent, "deadpan", "init", root.name)
    gentle = {"steps": 2, "learning_rate": 1e-4, "warmup_steps": 0}
    stages = ("grm.shared", "grm.supervised", "policy.start")
    configure(
        root,
        {
            "detector.base": encoder.model_dump(),
            "grm.base": base.model_dump(),
            "policy.base": base.model_dump(),
            **{f"{stage}.{key}": value for stage in stages for key, value in gentle.items()},
            "detector.training.checkpoint_steps": 20,
            "policy.grpo.group_size": 16,
            "policy.grpo.temperature": 1.2,
        },
    )
