"""Sarcasm-R1 from data to scores."""

from prefect import flow

from deadpan.pipeline.flow_run import flow_run
from deadpan.records import DIMENSIONS
from tasks.steps import run_step


@flow
def data(refresh: list[str] | None = None) -> None:
    """Fetch, prepare and audit the datasets."""
    with flow_run("data", refresh or [], trains=False):
        run_step("fetch")
        run_step("prepare")


@flow
def train(refresh: list[str] | None = None) -> None:
    """Train the three reward models, then the policy against them. Steps named in `refresh` run even if cached."""
    with flow_run("train", refresh or []):
        run_step("fetch")
        run_step("prepare")
        run_step("pairs")

        run_step("grm_shared")
        for dimension in DIMENSIONS:
            run_step(f"grm_supervised_{dimension}")
            run_step(f"grm_grpo_{dimension}")
            run_step(f"grm_score_{dimension}")
        run_step("k_scaling")

        run_step("policy_start")
        run_step("policy_prompts")
        run_step("policy_grpo")

        run_step("evaluate_reasoner_start")
        run_step("evaluate_reasoner")
