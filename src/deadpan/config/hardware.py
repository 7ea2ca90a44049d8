"""Which GPUs each role gets. None of this is in a step's fingerprint."""

from itertools import combinations
from typing import Literal, Self

from pydantic import NonNegativeInt, model_validator

from deadpan.config.fields import Section

Role = Literal["judges", "rollout", "policy"]


class Hardware(Section):
    judges: list[NonNegativeInt]
    rollout: list[NonNegativeInt]
    policy: list[NonNegativeInt]
    vllm: bool

    @property
    def roles(self) -> dict[Role, list[int]]:
        return {"judges": self.judges, "rollout": self.rollout, "policy": self.policy}

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for role, gpus in self.roles.items():
            if len(set(gpus)) < len(gpus):
                raise ValueError(f"hardware.{role} lists a GPU twice")
        if bool(self.judges) != bool(self.policy) or (self.vllm and not self.policy):
            raise ValueError("hardware.judges and hardware.policy both need a GPU, unless no GPU and no vLLM is used")
        if self.rollout and not self.vllm:
            raise ValueError("hardware.rollout needs hardware.vllm; without it, the policy's GPUs sample")
        for one, other in combinations(self.roles, 2):
            if self.vllm and (shared := set(self.roles[one]) & set(self.roles[other])):
                raise ValueError(f"GPU {min(shared)} is in hardware.{one} and hardware.{other}, but vLLM needs its own")
        return self
