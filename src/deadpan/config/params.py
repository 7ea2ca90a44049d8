"""The whole of `params.yaml`, with the settings of the data and the models."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from deadpan.config.fields import Base, Name, OwnFile, Positive, Section, Seed, Share, Weight
from deadpan.config.hardware import Hardware
from deadpan.config.operation import INBOX, Promotion, Retrain
from deadpan.config.studies import Ablation, Experiments
from deadpan.config.synthesis import Access, Synthesis
from deadpan.errors import DeadpanError
from deadpan.records import Dimension

Profile = Literal["quick", "cpu", "gpu", "paper"]
PROFILES: tuple[Profile, ...] = get_args(Profile)
Dataset = Literal["ghosh", "sarc", "iac_v2", "isarcasm", "semeval", "redsd", "mustard", "csc", "starter"]
Votes = Annotated[int, Field(ge=2, multiple_of=2)]


class Lora(Section):
    rank: PositiveInt
    alpha: PositiveInt


class Optimiser(Section):
    learning_rate: Positive
    warmup_steps: NonNegativeInt
    checkpoint_steps: PositiveInt


class Supervised(Optimiser):
    steps: NonNegativeInt
    batch_size: PositiveInt


class JudgeSupervised(Supervised):
    mismatched_share: Share
    decision_weight: Positive
    candidate_weight: Weight


class Grpo(Optimiser):
    prompts_per_step: PositiveInt
    group_size: Annotated[int, Field(ge=2)]
    beta: Weight
    temperature: Positive


class JudgeGrpo(Grpo):
    steps: NonNegativeInt
    mismatched_share: Share
    max_completion_tokens: PositiveInt


class Voting(Section):
    votes: Votes
    temperature: Positive
    max_judgement_tokens: PositiveInt
    batch_size: PositiveInt


class EarlyVoting(Voting):
    confidence: Annotated[float, Field(gt=0.5, le=1)] | None


class KScaling(Section):
    split: Literal["dev", "test"]
    max_pairs: PositiveInt | None
    voting: Voting


class Data(Section):
    datasets: list[Dataset]
    files: dict[Name, OwnFile]
    allow_unreachable: bool
    sarc_context: bool


class Gate(Section):
    max_bad_share: Share
    max_characters: PositiveInt


class Pairs(Section):
    starter: bool
    mismatched_per_text: PositiveInt


class Grm(Section):
    base: Base
    lora: Lora
    shared: JudgeSupervised
    supervised: JudgeSupervised
    grpo: JudgeGrpo
    k_scaling: KScaling


class Lengths(Section):
    max_prompt_tokens: PositiveInt
    max_completion_tokens: PositiveInt


class Prompts(Section):
    datasets: Annotated[list[Name], Field(min_length=1)]
    count: PositiveInt
    default_reasoning: Literal["stored", "base_policy"]
    batch_size: PositiveInt


class PolicyGrpo(Grpo):
    stage_steps: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt]
    dimensions: list[Dimension]
    voting: EarlyVoting


class Policy(Section):
    base: Base
    lora: Lora | None
    lengths: Lengths
    start: Supervised
    prompts: Prompts
    grpo: PolicyGrpo


class Scoring(Section):
    split: Literal["dev", "test"]
    max_rows: PositiveInt | None


class Evaluation(Scoring):
    batch_size: PositiveInt


class DetectorTraining(Optimiser):
    datasets: Annotated[dict[Name, Positive], Field(min_length=1)]
    layers: Annotated[int, Field(ge=2)] | None
    dropout: Annotated[float, Field(ge=0, lt=1)]
    passages: NonNegativeInt
    epochs: Positive
    batch_size: PositiveInt
    window_tokens: Annotated[int, Field(ge=16)]
    context_tokens: PositiveInt


class Detector(Section):
    base: Base
    training: DetectorTraining
    evaluation: Scoring


class Params(Section):
    profile: Profile
    seed: Seed
    data: Data
    gate: Gate
    hardware: Hardware
    llm: Access
    synthesis: Synthesis
    detector: Detector
    pairs: Pairs
    grm: Grm
    policy: Policy
    evaluation: Evaluation
    promotion: Promotion
    retrain: Retrain
    experiments: Experiments
    ablation: Ablation

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "starter" not in self.data.datasets:
            raise ValueError("data.datasets must list starter, which holds the reward models' pairs")
        if taken := sorted(set(self.data.files) & {*get_args(Dataset), INBOX}):
            raise ValueError(f"data.files uses the name {taken[0]}, which belongs to a built-in dataset")
        synthesized = ("synthesis.reasoning.datasets", "synthesis.counterfactuals.datasets") * self.synthesis.enabled
        for key in ("policy.prompts.datasets", "detector.training.datasets", *synthesized):
            if missing := sorted(set(self.at(key)) - {*self.data.datasets, *self.data.files, INBOX}):
                raise ValueError(f"{key} lists {', '.join(missing)}, but data.datasets does not, nor does data.files")
        if not any(self.policy.grpo.stage_steps):
            raise ValueError("policy.grpo.stage_steps must give at least one stage a step")
        for key in (
            "data.datasets",
            "policy.prompts.datasets",
            "policy.grpo.dimensions",
            "synthesis.reasoning.negatives",
        ):
            if len(set(self.at(key))) < len(self.at(key)):
                raise ValueError(f"{key} lists a name twice")
        return self

    @model_validator(mode="after")
    def _can_synthesize(self) -> Self:
        if not (self.pairs.starter or self.synthesis.enabled):
            raise ValueError(
                "pairs.starter and synthesis.enabled are both false, which leaves the reward models no pairs"
            )
        if taken := sorted(set(self.synthesis.counterfactuals.files) & {*get_args(Dataset), *self.data.files}):
            raise ValueError(f"synthesis.counterfactuals.files uses the name {taken[0]}, which belongs to a dataset")
        for llm in self.synthesis.roles:
            self.llm.check(llm, "synthesis")
        return self

    @model_validator(mode="after")
    def _can_share_out(self) -> Self:
        grpo, processes = self.policy.grpo, max(1, len(self.hardware.policy))
        if grpo.group_size % processes or (grpo.prompts_per_step % processes and processes % grpo.prompts_per_step):
            raise ValueError(
                f"hardware.policy has {processes} GPUs, which must divide policy.grpo.group_size, and divide or be a "
                "multiple of prompts_per_step"
            )
        # Sharded weights are gathered for each forward pass, so every process must make the same passes.
        if processes > 1 and not self.policy.lora and not (self.hardware.rollout and grpo.prompts_per_step == 1):
            raise ValueError("a fully tuned policy on several GPUs needs hardware.rollout, and 1 for prompts_per_step")
        return self

    def at(self, key: str) -> Any:
        """The setting or section at a dotted key such as `grm.lora`."""
        value: Any = self
        for part in key.split("."):
            value = value[part] if isinstance(value, dict) else getattr(value, part)
        return value


def profile_file(profile: str) -> Path:
    return Path(__file__).parents[1] / "profiles" / f"{profile}.yaml"


def read_params(path: Path) -> Params:
    try:
        return Params.model_validate(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise DeadpanError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except ValidationError as error:
        raise DeadpanError(f"{path}: {_explain(error)}. Edit that file and run again.") from None


def _explain(error: ValidationError) -> str:
    problems = [(".".join(map(str, item["loc"])), item) for item in error.errors()]
    missing = [key for key, item in problems if item["type"] == "missing"]
    messages = []
    for key, item in problems:
        if item["type"] == "extra_forbidden":
            meant = difflib.get_close_matches(key, missing, n=1)
            missing = [other for other in missing if other not in meant]
            messages.append(f"unknown setting {key}" + "".join(f" (did you mean {name}?)" for name in meant))
        elif item["type"] == "value_error":
            messages.append(str(item["ctx"]["error"]))
        elif item["type"] != "missing":
            messages.append(f"{key or 'the top level'} is {item['input']!r}: {item['msg']}")
    return "; ".join(messages + [f"missing setting {key}" for key in missing])
