"""From data to trained and scored models."""

from prefect import flow

from deadpan.pipeline.flow_run import flow_run
from deadpan.records import DIMENSIONS
from flows.synthesize import synthesis_steps
from tasks.steps import run_side_by_side, run_step


@flow
def data(refresh: list[str] | None = None) -> None:
    """Fetch, prepare and audit the datasets."""
    with flow_run("data", refresh or []):
        run_step("fetch")
        run_step("prepare")


@flow
def detector(refresh: list[str] | None = None) -> None:
    """Train and score the detector alone."""
    with flow_run("detector", refresh or [], models=["detector"]):
        run_step("fetch")
        run_step("prepare")
        run_step("synthesize_dialogues")
        run_step("detector")
        run_step("evaluate_detector")


@flow
def train(refresh: list[str] | None = None) -> None:
    """Train the detector, the reward models and then the policy. Steps named in `refresh` run even if cached."""
    with flow_run("train", refresh or [], models=["detector", "grm", "policy"]):
        run_step("fetch")
        run_step("prepare")
        synthesis_steps()

        run_step("detector")
        run_step("evaluate_detector")

        run_step("pairs")
        run_step("grm_shared")
        run_side_by_side(
            {name: [f"grm_supervised_{name}", f"grm_grpo_{name}", f"grm_score_{name}"] for name in DIMENSIONS}
        )
        run_step("k_scaling")

        run_step("policy_start")
        run_step("policy_prompts")
        run_step("policy_grpo")

        run_side_by_side({"before": ["evaluate_reasoner_start"], "after": ["evaluate_reasoner"]})
