"""The step table as DVC stages."""

from pathlib import Path
from typing import Any

import yaml

from deadpan.pipeline.fingerprint import code_files
from deadpan.pipeline.steps import DIALOGUES, NEVER_PUSHED, PREPARED, PROMPTS, REWARD_MODELS, START, STEPS, Step

# A link to the installed package, so that stages depend on its code by a path that is the same on every machine.
CODE_LINK = ".deadpan/code"
_HEADER = "# Generated from deadpan's step table by `deadpan init . --refresh`. Settings belong in params.yaml.\n"
_STUDIES = {
    "experiments": ("arms", "encoder_baseline", "llm_baselines"),
    "ablation": ("policy_arms",),
}


def dvc_files(checkout: bool) -> dict[str, str]:
    """The train flow's stages and, apart so that plain `dvc repro` leaves them alone, the long studies'."""
    # In the repository, `make` keeps deadpan in .venv, which need not be activated.
    command, code = ('PATH="$PATH:.venv/bin" deadpan', "src/deadpan") if checkout else ("deadpan", CODE_LINK)
    files = {
        "dvc.yaml": {step.name: _stage(step, command, code) for step in STEPS.values()},
        "experiments/dvc.yaml": {study: _study(study, command, code) for study in _STUDIES},
    }
    return {name: _HEADER + yaml.safe_dump({"stages": stages}, sort_keys=False) for name, stages in files.items()}


def _stage(step: Step, command: str, code: str) -> dict[str, Any]:
    # A clone has no link yet. Every stage comes after `fetch`, which makes it, and whose output has fixed checksums.
    files = [] if step.name == "fetch" and code == CODE_LINK else code_files(step)
    stage: dict[str, Any] = {
        "cmd": f"{command} step {step.name}",
        "deps": [*step.inputs.values(), *(f"{code}/{file}" for file in files)],
        "params": list(step.params.values()),
        **{kind: [] for kind in ("outs", "metrics", "plots")},
    }
    for path in step.outputs.values():
        if path.startswith(NEVER_PUSHED):
            stage["outs"].append({path: {"cache": False}})
        else:
            stage[{".json": "metrics", ".png": "plots"}.get(Path(path).suffix, "outs")].append(path)
    return {key: value for key, value in stage.items() if value}


def _study(name: str, command: str, code: str) -> dict[str, Any]:
    """One stage for the whole flow, whose arms and seeds are cached one by one in the store."""
    modules = [Step(name, f"deadpan.evaluation.{module}:") for module in (*_STUDIES[name], "gathering")]
    scored = [f"reports/predictions/{system}" for system in ("detector", "reasoner_start", "reasoner")]
    needed = [DIALOGUES, *scored] if name == "experiments" else [PROMPTS, START, *REWARD_MODELS.values()]
    return {
        "wdir": "..",
        "cmd": f"{command} run {name}",
        "deps": [PREPARED, *needed, *sorted({f"{code}/{file}" for step in modules for file in code_files(step)})],
        "params": [name, "evaluation", "seed", *(["policy"] if name == "ablation" else [])],
        "outs": [{f"reports/{name}.json": {"cache": False}}],
        "metrics": [{f"reports/metrics/{name}.json": {"cache": False}}],
        "plots": [{f"reports/{name}.png": {"cache": False}}],
    }
