"""Both papers' data, written by LLMs."""

from prefect import flow

from deadpan.pipeline.flow_run import flow_run
from tasks.steps import run_step


def synthesis_steps() -> None:
    """Unless `synthesis.enabled` is set, each writes empty tables and calls nobody."""
    run_step("synthesize_dialogues")
    run_step("rate_counterfactuals")
    run_step("synthesize_reasoning")


@flow
def synthesize(refresh: list[str] | None = None) -> None:
    """Write, filter and gate RedSD's rewrites and Sarcasm-Reason's pairs."""
    with flow_run("synthesize", refresh or [], synthesizes=True):
        run_step("fetch")
        run_step("prepare")
        synthesis_steps()
