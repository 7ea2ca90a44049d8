"""The settings of the experiments and the ablation."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from deadpan.config.fields import Base, Name, Positive, Section, Seed
from deadpan.config.synthesis import Llm


def _distinct(values: Sequence[object]) -> Sequence[object]:
    if len(set(values)) < len(values):
        raise ValueError(f"the list {values} has a repeat")
    return values


Distinct = AfterValidator(_distinct)
RedsdArm = Literal["full", "without_dca", "without_cda", "irony_only", "random_subset", "csc", "mustard"]
PolicyArm = Literal[
    "full", "without_language", "without_context", "without_emotion", "correctness_only", "without_twins"
]


class EncoderTraining(Section):
    epochs: PositiveInt
    batch_size: PositiveInt
    learning_rate: Positive
    max_tokens: Annotated[int, Field(ge=8)]
    max_rows: PositiveInt | None


class EncoderStudy(Section):
    base: Base
    training: EncoderTraining
    datasets: Annotated[list[Name], Distinct]
    arms: Annotated[list[RedsdArm], Distinct]
    seeds: Annotated[list[Seed], Field(min_length=1), Distinct]
    extra_seeds: Annotated[list[Seed], Distinct]


class FineTuning(Section):
    steps: NonNegativeInt
    batch_size: PositiveInt
    learning_rate: Positive


class Experiments(Section):
    datasets: Annotated[list[Name], Field(min_length=1), Distinct]
    encoders: dict[Name, EncoderStudy]
    llms: dict[Name, Llm]
    fine_tuning: FineTuning


class Ablation(Section):
    arms: Annotated[list[PolicyArm], Field(min_length=1), Distinct]
    seeds: Annotated[list[Seed], Field(min_length=1), Distinct]
    datasets: Annotated[list[Name], Field(min_length=1), Distinct]
    stage_steps: tuple[PositiveInt, NonNegativeInt, PositiveInt]
    max_rows: PositiveInt | None
