"""Both papers' data, written by LLMs."""

from prefect import flow

from deadpan.pipeline.flow_run import flow_run
from flows.train import data_steps
from tasks.steps import run_step


@flow
def synthesize(refresh: list[str] | None = None) -> None:
    """Write, filter and gate RedSD's rewrites and Sarcasm-Reason's pairs."""
    with flow_run("synthesize", refresh or [], synthesizes=True):
        data_steps()
        run_step("synthesize_dialogues")
        run_step("rate_counterfactuals")
        run_step("synthesize_reasoning")
