"""The step table. Each entry yields a Prefect task, a DVC stage, a cache key and an MLflow run.

A step's function gets only what its entry declares, as keyword arguments, so its fingerprint cannot miss an input.
"""

from dataclasses import dataclass, field
from typing import Any

from deadpan.config.hardware import Role
from deadpan.errors import DeadpanError
from deadpan.records import DIMENSIONS, Dimension


@dataclass(frozen=True)
class Step:
    name: str
    function: str  # module:name, imported only when the step really runs
    params: dict[str, str] = field(default_factory=dict)  # argument -> key in params.yaml
    inputs: dict[str, str] = field(default_factory=dict)  # argument -> path in the workspace
    outputs: dict[str, str] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    unkeyed: dict[str, str] = field(default_factory=dict)  # like `params`, but with no bearing on the result
    kept: dict[str, str] = field(default_factory=dict)  # argument -> a path that outlives every run of the step
    resources: tuple[str, ...] = ()  # files in the package that it reads, besides its code
    role: Role | None = None  # whose GPUs it takes one of, if `hardware` lists any
    every_gpu: bool = False  # takes them all, and those of its servers
    servers: tuple[str, ...] = ()  # arguments that get a vLLM server's address, or None
    tags: dict[str, str] = field(default_factory=dict)  # for MLflow to group its run by

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]


PREPARED = "data/prepared"
_TRAIN_PAIRS = "data/pairs/train.jsonl"
PROMPTS = "data/policy_prompts.jsonl"
CHAMPIONS = "models/champions"  # copies, so that DVC can push them
REPLIES = "data/replies.db"
REVIEW, SYNTHESIZED = "data/review", "data/synthesized"
REASONING, DIALOGUES = f"{SYNTHESIZED}/reasoning.jsonl", f"{SYNTHESIZED}/dialogues.jsonl"
START = "models/reasoner_start"
REWARD_MODELS = {dimension: f"models/grm/{dimension}" for dimension in DIMENSIONS}

# Outputs that hold or quote benchmark text, which is not ours to redistribute. DVC records their checksums, and only
# the store keeps their versions: with `push: false`, a clone's `dvc pull` would fail on them.
SAMPLES = "reports/samples/"
NEVER_PUSHED = ("data/", SAMPLES)


def _synthesis(name: str, function: str, params: dict[str, str], own: bool, **outputs: str) -> Step:
    return Step(
        name,
        f"deadpan.synthesis.{function}",
        params={"enabled": "synthesis.enabled", "writer": "synthesis.teacher", **params},
        inputs={"prepared": PREPARED, "review": REVIEW, **({"own": "data/own"} if own else {})},
        outputs=outputs,
        unkeyed={"access": "llm"},
        kept={"replies": REPLIES},
    )


def _gated(table: str) -> dict[str, str]:
    return {
        "out": f"{SYNTHESIZED}/{table}.jsonl",
        "report": f"reports/synthesis/{table}.json",
        "quarantine": f"data/quarantine/{table}.jsonl",
        "page": f"reports/samples/quarantined_{table}.html",
    }


def _reward_model(dimension: Dimension) -> list[Step]:
    supervised = f"models/grm/{dimension}_supervised"
    return [
        Step(
            f"grm_supervised_{dimension}",
            "deadpan.grm.supervised:train_dimension",
            params={"base": "grm.base", "settings": "grm.supervised", "seed": "seed"},
            inputs={"pairs": _TRAIN_PAIRS, "start": "models/grm/shared"},
            outputs={"out": supervised},
            constants={"dimension": dimension},
            role="judges",
        ),
        Step(
            f"grm_grpo_{dimension}",
            "deadpan.grm.reinforcement:reinforce",
            params={"base": "grm.base", "settings": "grm.grpo", "seed": "seed"},
            inputs={"pairs": _TRAIN_PAIRS, "start": supervised},
            outputs={"out": REWARD_MODELS[dimension]},
            constants={"dimension": dimension},
            role="judges",
        ),
        Step(
            f"grm_score_{dimension}",
            "deadpan.grm.scaling:score_reward_model",
            params={"settings": "grm.k_scaling", "seed": "seed"},
            inputs={"pairs": "data/pairs", "model": REWARD_MODELS[dimension]},
            outputs={
                "report": f"reports/reward_models/{dimension}.json",
                "votes": f"reports/votes/{dimension}_votes.jsonl",
            },
            constants={"dimension": dimension},
            role="judges",
            servers=("server",),
        ),
    ]


def _evaluation(system: str) -> Step:
    return Step(
        f"evaluate_{system}",
        "deadpan.evaluation.reasoner:score_reasoner",
        params={"settings": "evaluation"},
        inputs={"prepared": PREPARED, "model": f"models/{system}"},
        outputs={
            "report": f"reports/metrics/{system}.json",
            "predictions": f"reports/predictions/{system}",
            "replies": f"reports/samples/{system}",
        },
        constants={"system": system},
        role="policy",
        servers=("server",),
    )


_TABLE = [
    Step(
        "fetch",
        "deadpan.data.fetch:fetch",
        params={"datasets": "data.datasets", "allow_unreachable": "data.allow_unreachable"},
        inputs={"manifest": "data/sources.json"},
        outputs={"out": "data/raw"},
    ),
    Step(
        "prepare",
        "deadpan.data.prepare:prepare",
        params={"files": "data.files", "sarc_context": "data.sarc_context", "gate": "gate"},
        inputs={"raw": "data/raw", "own": "data/own"},
        outputs={"out": PREPARED, "quarantine": "data/quarantine/examples.jsonl", "report": "reports/data_audit.json"},
        resources=("data/starter/reasoned.jsonl", "data/starter/everyday.jsonl"),
    ),
    _synthesis(
        "synthesize_dialogues",
        "dialogues:synthesize_dialogues",
        {"critic": "synthesis.critic", "settings": "synthesis.counterfactuals"},
        own=True,
        candidates=f"{SYNTHESIZED}/counterfactuals.jsonl",
        **_gated("dialogues"),
    ),
    _synthesis(
        "rate_counterfactuals",
        "quality:rate_counterfactuals",
        {"critic": "synthesis.critic", "sources": "synthesis.counterfactuals", "settings": "synthesis.quality"},
        own=True,
        out=f"{SYNTHESIZED}/quality.jsonl",
        report="reports/synthesis/quality.json",
    ),
    _synthesis(
        "synthesize_reasoning",
        "reasoning:synthesize_reasoning",
        {"panel": "synthesis.panel", "settings": "synthesis.reasoning"},
        own=False,
        **_gated("reasoning"),
    ),
    Step(
        "detector",
        "deadpan.detector.training:train_detector",
        params={"base": "detector.base", "settings": "detector.training", "seed": "seed"},
        inputs={"prepared": PREPARED, "audit": "reports/data_audit.json", "dialogues": DIALOGUES},
        outputs={"out": "models/detector"},
        role="policy",
    ),
    Step(
        "evaluate_detector",
        "deadpan.evaluation.detector:score_detector",
        params={"settings": "detector.evaluation"},
        inputs={"prepared": PREPARED, "model": "models/detector"},
        outputs={"report": "reports/metrics/detector.json", "predictions": "reports/predictions/detector"},
    ),
    Step(
        "pairs",
        "deadpan.synthesis.pair_gate:build_pairs",
        params={"settings": "pairs", "gate": "gate"},
        inputs={"starter": f"{PREPARED}/starter", "reasoning": REASONING},
        outputs={"out": "data/pairs", "quarantine": "data/quarantine/pairs.jsonl"},
    ),
    Step(
        "grm_shared",
        "deadpan.grm.supervised:train_shared",
        params={"base": "grm.base", "lora": "grm.lora", "settings": "grm.shared", "seed": "seed"},
        inputs={"pairs": _TRAIN_PAIRS},
        outputs={"out": "models/grm/shared"},
        role="judges",
    ),
    *(step for dimension in DIMENSIONS for step in _reward_model(dimension)),
    Step(
        "k_scaling",
        "deadpan.evaluation.k_scaling:plot_k_scaling",
        inputs={dimension: f"reports/reward_models/{dimension}.json" for dimension in DIMENSIONS},
        outputs={"report": "reports/k_scaling.json", "plot": "reports/k_scaling.png"},
    ),
    Step(
        "policy_start",
        "deadpan.policy.start:train_start",
        params={
            "base": "policy.base",
            "lora": "policy.lora",
            "lengths": "policy.lengths",
            "settings": "policy.start",
            "seed": "seed",
        },
        inputs={"examples": f"{PREPARED}/starter/train.jsonl", "reasoning": REASONING},
        outputs={"out": START},
        role="policy",
    ),
    Step(
        "policy_prompts",
        "deadpan.policy.defaults:choose_prompts",
        params={"settings": "policy.prompts", "seed": "seed"},
        inputs={"prepared": PREPARED, "reasoning": REASONING, "start": START},
        outputs={"out": PROMPTS},
        constants={"twins": True},
        role="policy",
    ),
    Step(
        "policy_grpo",
        "deadpan.policy.training:train_policy",
        params={"base": "policy.base", "lora": "policy.lora", "settings": "policy.grpo", "seed": "seed"},
        inputs={"prompts": PROMPTS, "start": START, **{str(name): path for name, path in REWARD_MODELS.items()}},
        outputs={
            "out": "models/reasoner",
            "report": "reports/policy_stages.json",
            "completions": "reports/samples/grpo_completions.jsonl",
        },
        role="policy",
        every_gpu=True,
        servers=("judges_server", "rollout_server"),
    ),
    _evaluation("reasoner_start"),
    _evaluation("reasoner"),
]
STEPS = {step.name: step for step in _TABLE}


def step_named(name: str) -> Step:
    if name not in STEPS:
        raise DeadpanError(f"There is no step {name}. The steps are {', '.join(STEPS)}.")
    return STEPS[name]
