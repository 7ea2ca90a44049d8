"""The steps of the experiments and the ablation: one for each arm and seed that the settings list.

A step's fingerprint holds its own arm and seed and not the lists, so adding to those reruns nothing.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from deadpan.config.params import Params
from deadpan.config.studies import EncoderStudy
from deadpan.errors import DeadpanError
from deadpan.pipeline.steps import DIALOGUES, PREPARED, PROMPTS, REPLIES, REWARD_MODELS, START, STEPS, Step
from deadpan.pipeline.workspace import Workspace
from deadpan.records import each_jsonl
from deadpan.studies import DISTRIBUTED, LEAKY, TABLE_8, dataset_of, is_redsd_duplex

_PREDICTIONS = "reports/predictions"


@dataclass(frozen=True)
class Trial:
    kind: str
    name: str
    model: str
    arm: str
    system: str  # its folder of predictions
    seed: int | None = None
    step: Step | None = None  # None if the train flow scores it, or if it cannot run
    not_run: str | None = None
    extra: bool = False  # a seed for the t-tests alone


def check_experiments(params: Params) -> None:
    """Not in the settings' own checks, since it must not stop any other flow."""
    if params.detector.evaluation.split != params.evaluation.split:
        raise DeadpanError("The experiments compare systems, so detector.evaluation.split must be evaluation.split.")
    try:
        for llm in params.experiments.llms.values():
            params.llm.check(llm, "experiments.llms")
    except ValueError as error:
        raise DeadpanError(f"params.yaml: {error}. Edit that file and run again.") from None


def experiment_trials(workspace: Workspace) -> list[Trial]:
    params = workspace.params
    present = {path.name for path in (workspace.root / PREPARED).iterdir()}
    duplex = any(is_redsd_duplex(row["annotations"]) for row in each_jsonl(workspace.root / DIALOGUES))
    trials = [
        _trial(
            "baseline",
            "majority",
            "none",
            "majority",
            "llm_baselines:score_majority",
            params={"split": "evaluation.split"},
        ),
        Trial("ours", "detector", params.detector.base.name, "joint", "detector"),
        Trial("ours", "reasoner_start", params.policy.base.name, "before_grpo", "reasoner_start"),
        Trial("ours", "reasoner", params.policy.base.name, "grpo", "reasoner"),
    ]
    for name, study in params.experiments.encoders.items():
        trials += _encoder_trials(name, study, present, duplex, leakage=params.evaluation.split == "test")
    datasets = [name for name in params.experiments.datasets if name in present] or ["starter"]
    for name, llm in params.experiments.llms.items():
        keys = {"llm": f"experiments.llms.{name}", "scoring": "evaluation"}
        asking: dict[str, Any] = {"params": keys, "unkeyed": {"access": "llm"}, "kept": {"replies": REPLIES}}
        local = params.llm.providers[llm.provider].api == "transformers"
        asking["role"] = "policy" if local else None
        for arm, shots, asked in (("zero_shot", 0, [*datasets, "redsd"]), ("five_shot", 5, datasets)):
            constants = {"shots": shots, "datasets": asked}
            trials.append(
                _trial("llm", name, llm.model, arm, "llm_baselines:score_prompted", constants=constants, **asking)
            )
        if local and params.experiments.fine_tuning.steps:
            keys = keys | {"settings": "experiments.fine_tuning", "seed": "seed"}
            tuning: dict[str, Any] = {"params": keys, "constants": {"datasets": datasets}, "role": "policy"}
            trials.append(_trial("llm", name, llm.model, "fine_tuned", "llm_baselines:score_fine_tuned", **tuning))
    return trials


def _encoder_trials(
    name: str, study: EncoderStudy, present: Collection[str], duplex: bool, leakage: bool
) -> Iterator[Trial]:
    distributed = [dataset + DISTRIBUTED for dataset in study.datasets if dataset in LEAKY and leakage]
    keys = {"base": f"experiments.encoders.{name}.base", "settings": f"experiments.encoders.{name}.training"}
    for arm in dict.fromkeys([*study.datasets, *distributed, *study.arms]):
        dataset = dataset_of(arm)
        needed = [dataset, *(["mustard"] if arm == "without_cda" else [])]
        why = next((f"{each} is not among the prepared datasets" for each in needed if each not in present), None)
        if arm == "full" and not duplex:
            why = "it needs duplex data, which RedSD did not release; `deadpan run synthesize` writes some"
        inputs = (
            {"dialogues": DIALOGUES} if arm == "full" else {"raw": "data/raw"} if dataset in LEAKY and leakage else {}
        )
        seeds = study.seeds if arm in study.arms else study.seeds[:1]
        for seed in dict.fromkeys([*seeds, *(study.extra_seeds if arm in TABLE_8 else [])]):
            trial = _trial(
                *("encoder", name, study.base.name, arm, "encoder_baseline:train_encoder", seed),
                params=keys | {"split": "evaluation.split"},
                inputs=inputs,
                constants={"arm": arm, "seed": seed},
                role="policy",
            )
            yield replace(trial, step=None if why else trial.step, not_run=why, extra=seed not in seeds)


def ablation_steps(workspace: Workspace) -> tuple[list[list[Step]], list[Trial]]:
    """What the trials share, in the order that it must be built, and the trials."""
    params, settings = workspace.params, workspace.params.ablation
    if missing := [name for name in settings.datasets if not (workspace.root / PREPARED / name).is_dir()]:
        raise DeadpanError(f"ablation.datasets lists {missing[0]}, which is not among the prepared datasets.")
    alone = params.hardware.vllm or not params.policy.lora  # otherwise each run takes one GPU, and they run at once
    keys = {"base": "policy.base", "lora": "policy.lora", "settings": "policy.grpo"}
    sizes = {key: f"ablation.{key}" for key in ("stage_steps", "datasets", "max_rows")}
    no_twins = "data/ablation/prompts_without_twins.jsonl"
    choosing = replace(
        STEPS["policy_prompts"], name="prompts_without_twins", outputs={"out": no_twins}, constants={"twins": False}
    )
    stems, trials = {}, []
    for seed in settings.seeds:
        for arm in settings.arms:
            prompts, stem = (
                (no_twins, f"stage_1_{arm}_seed{seed}") if arm == "without_twins" else (PROMPTS, f"stage_1_seed{seed}")
            )
            stems[stem] = Step(
                f"ablation_{stem}",
                "deadpan.evaluation.policy_arms:train_stage_1",
                params=keys,
                inputs={"prompts": prompts, "start": START},
                outputs={"out": f"data/ablation/{stem}"},
                constants={"seed": seed, "steps": settings.stage_steps[0]},
                role="policy",
                every_gpu=alone,
                servers=("rollout_server",),
            )
            kept = [
                name for name in params.policy.grpo.dimensions if arm not in (f"without_{name}", "correctness_only")
            ]
            trial = _trial(
                *("policy", "ablation", params.policy.base.name, arm, "policy_arms:train_arm", seed),
                params=keys | sizes | {"split": "evaluation.split", "batch_size": "evaluation.batch_size"},
                inputs={"prompts": prompts, "start": START, "stage_1": f"data/ablation/{stem}", **REWARD_MODELS},
                constants={"seed": seed, "dimensions": kept},
                role="policy",
                every_gpu=alone,
                servers=("judges_server", "rollout_server"),
            )
            trials.append(trial)
    return [[choosing] if "without_twins" in settings.arms else [], list(stems.values())], trials


def gathering_step(study: str, trials: Sequence[Trial], failed: Collection[str] = ()) -> Step:
    """The step that turns the predictions of the trials that finished into `reports/<study>.json`."""
    trials = [replace(trial, not_run="it failed") if trial.system in failed else trial for trial in trials]
    more = {"prepared": PREPARED} if study == "experiments" else {}
    return Step(
        f"gather_{study}",
        f"deadpan.evaluation.gathering:gather_{study}",
        params={"split": "evaluation.split"} if more else {},
        inputs=more | {trial.system: f"{_PREDICTIONS}/{trial.system}" for trial in trials if not trial.not_run},
        outputs={
            "report": f"reports/{study}.json",
            "headlines": f"reports/metrics/{study}.json",
            "plot": f"reports/{study}.png",
        },
        constants={"trials": [{key: value for key, value in vars(trial).items() if key != "step"} for trial in trials]},
    )


def _trial(kind: str, name: str, model: str, arm: str, function: str, seed: int | None = None, **step: Any) -> Trial:
    system = "_".join(dict.fromkeys([name, arm])) + ("" if seed is None else f"_seed{seed}")
    step["inputs"] = {"prepared": PREPARED, **step.get("inputs", {})}
    tags = {"name": name, "arm": arm, **({} if seed is None else {"seed": str(seed)})}
    built = Step(
        system, f"deadpan.evaluation.{function}", outputs={"predictions": f"{_PREDICTIONS}/{system}"}, tags=tags, **step
    )
    return Trial(kind, name, model, arm, system, seed, built)
