"""The settings of data synthesis: how LLMs are reached, which one plays each role, and what they write."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt, model_validator

from deadpan.config.fields import Base, Name, OwnFile, Positive, Section, Weight
from deadpan.records import Strategy

# Options that would change what a call costs, or the shape of its reply, behind the cap's back.
_OUR_OPTIONS = {"model", "messages", "system", "max_tokens", "max_completion_tokens", "n", "stream", "service_tier"}


class Provider(Section):
    api: Literal["openai", "anthropic", "transformers"]
    prices: dict[str, tuple[Weight, Weight]] | Literal["free"]  # dollars for a million tokens in, and out
    url: str | None = None
    key_variable: str | None = None
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 16
    requests_per_minute: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None
    timeout: Positive = 180
    retries: NonNegativeInt = 6
    batch: bool = False

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        # The settings are logged to MLflow and committed, so these messages never repeat the value.
        if self.key_variable is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError("key_variable takes the name of an environment variable, in capitals, and not the key")
        url = urlsplit(self.url or "https://default")
        if url.scheme not in ("http", "https") or not url.hostname or url.username or url.password or url.query:
            raise ValueError("a provider's url must start with http:// or https://, and hold no password or query")
        if self.api == "transformers" and self.prices != "free":
            raise ValueError("a transformers provider runs on this machine, so its prices must be `free`")
        return self


class Access(Section):
    """None of this changes a reply, so none of it is in a step's fingerprint."""

    max_cost: Weight | None
    providers: dict[Name, Provider]

    def check(self, llm: Llm, section: str) -> None:
        if not (provider := self.providers.get(llm.provider)):
            raise ValueError(f"{section} names the provider {llm.provider}, which is not in llm.providers")
        if provider.prices != "free" and llm.model not in provider.prices:
            raise ValueError(f"llm.providers.{llm.provider}.prices needs {llm.model}: [dollars in, dollars out]")


class Llm(Section):
    provider: Name
    model: Annotated[str, Field(min_length=1)]
    max_tokens: Annotated[int, Field(ge=1, le=20_000)] = 2000
    options: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _leaves_ours_alone(self) -> Self:
        if taken := sorted(_OUR_OPTIONS & set(self.options)):
            raise ValueError(f"a model's options cannot set {taken[0]}")
        return self


Rows = dict[Name, PositiveInt | None]  # the most training rows to take from each dataset; None is all


class ReasoningSynthesis(Section):
    datasets: Rows
    negatives: Annotated[list[Strategy], Field(min_length=1)]


class CounterfactualSynthesis(Section):
    datasets: Rows
    files: dict[Name, OwnFile]
    duplex_passes: NonNegativeInt


class Quality(Section):
    samples: NonNegativeInt
    scorer: Base
    scorer_layer: PositiveInt


class Synthesis(Section):
    enabled: bool
    teacher: Llm
    panel: Annotated[list[Llm], Field(min_length=1)]
    critic: Llm
    reasoning: ReasoningSynthesis
    counterfactuals: CounterfactualSynthesis
    quality: Quality

    @property
    def roles(self) -> list[Llm]:
        return [self.teacher, *self.panel, self.critic]
