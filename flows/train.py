"""From data to trained, scored and registered models."""

from prefect import flow

from deadpan.pipeline.flow_run import flow_run
from deadpan.records import DIMENSIONS
from tasks.steps import promote, run_side_by_side, run_step


def data_steps() -> None:
    run_step("fetch")
    run_step("prepare")


def detector_steps() -> None:
    run_step("synthesize_dialogues")  # unless `synthesis.enabled` is set, such a step writes empty tables
    run_step("detector")
    run_step("evaluate_detector")


def steps_before_grpo() -> None:
    """The reward models, the policy's start and its prompts."""
    run_step("synthesize_reasoning")
    run_step("pairs")
    run_step("grm_shared")
    run_side_by_side({name: [f"grm_supervised_{name}", f"grm_grpo_{name}", f"grm_score_{name}"] for name in DIMENSIONS})
    run_step("k_scaling")
    run_step("policy_start")
    run_step("policy_prompts")


def reasoner_steps() -> None:
    run_step("rate_counterfactuals")
    steps_before_grpo()
    run_step("policy_grpo")
    run_side_by_side({"before": ["evaluate_reasoner_start"], "after": ["evaluate_reasoner"]})


@flow
def data(refresh: list[str] | None = None) -> None:
    """Fetch, prepare and audit the datasets."""
    with flow_run("data", refresh or []):
        data_steps()


@flow
def detector(refresh: list[str] | None = None) -> None:
    """Train and score the detector alone."""
    with flow_run("detector", refresh or [], models=["detector"]):
        data_steps()
        detector_steps()
        promote("detector")


@flow
def train(refresh: list[str] | None = None) -> None:
    """Train the detector, the reward models and then the policy. Steps named in `refresh` run even if cached."""
    with flow_run("train", refresh or [], models=["detector", "grm", "policy"]):
        data_steps()
        detector_steps()
        promote("detector")
        reasoner_steps()
        promote("reasoner")
