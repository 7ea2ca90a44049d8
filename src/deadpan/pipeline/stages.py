"""The step table as DVC stages, and how work done through Prefect is made to count for DVC."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from deadpan.errors import DeadpanError
from deadpan.pipeline.fingerprint import code_files
from deadpan.pipeline.steps import NEVER_PUSHED, STEPS, Step

# A link to the installed package, so that stages depend on its code by a path that is the same on every machine.
CODE_LINK = ".deadpan/code"
_HEADER = "# Generated from deadpan's step table by `deadpan init . --refresh`. Settings belong in params.yaml.\n"


def render_dvc_yaml(checkout: bool) -> str:
    stages = {step.name: _stage(step, checkout) for step in STEPS.values()}
    return _HEADER + yaml.safe_dump({"stages": stages}, sort_keys=False)


def _stage(step: Step, checkout: bool) -> dict[str, Any]:
    # In the repository, `make` keeps deadpan in .venv, which need not be activated.
    command, code = ('PATH="$PATH:.venv/bin" deadpan', "src/deadpan") if checkout else ("deadpan", CODE_LINK)
    stage: dict[str, Any] = {
        "cmd": f"{command} step {step.name}",
        "deps": [*step.inputs.values(), *(f"{code}/{file}" for file in code_files(step))],
        "params": list(step.params.values()),
        "outs": [],
        "metrics": [],
    }
    for path in step.outputs.values():
        if path.startswith(NEVER_PUSHED):
            stage["outs"].append({path: {"push": False}})
        else:
            stage["metrics" if path.startswith("reports/") and path.endswith(".json") else "outs"].append(path)
    return {key: value for key, value in stage.items() if value}


def record_in_dvc(root: Path, names: Sequence[str], in_git: bool) -> None:
    """Put these stages' outputs in DVC's cache and `dvc.lock`, as if `dvc repro` had run them."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with Repo(str(root), config={"core": {"no_scm": not in_git}}) as repo:
            stale = repo.status(["data.dvc", *names])
            for name in ("data.dvc", *names):
                if name in stale:
                    repo.commit(name, force=True)
    except DvcException as error:
        raise DeadpanError(
            f"The outputs are in place, but DVC could not record them: {error} "
            "After an upgrade, run `deadpan init . --refresh`; then run again, which repeats no training."
        ) from None
