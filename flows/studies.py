"""Both papers' tables and figures. Each flow ends by writing reports/index.html."""

from prefect import flow

from deadpan.pipeline.flow_run import ablation_steps, experiment_trials, flow_run, gathering_step
from flows.train import data_steps, detector_steps, reasoner_steps, steps_before_grpo
from tasks.steps import run_each, run_step


@flow
def experiments(refresh: list[str] | None = None) -> None:
    """The baselines of both papers, RedSD's tables and the leakage study, beside our two models."""
    with flow_run("experiments", refresh or [], models=["detector", "grm", "policy"]) as run:
        data_steps()
        detector_steps()
        reasoner_steps()
        trials = experiment_trials(run.workspace)
        run_each([trial.step for trial in trials if trial.step])
        run_step(gathering_step("experiments", trials, [step.name for step in run.failed]))


@flow
def ablation(refresh: list[str] | None = None) -> None:
    """The policy without each reward model, over shared seeds, with paired tests."""
    with flow_run("ablation", refresh or [], models=["grm", "policy"]) as run:
        data_steps()
        steps_before_grpo()
        shared, trials = ablation_steps(run.workspace)
        for steps in shared:
            run_each(steps)
        run_each([trial.step for trial in trials if trial.step])
        run_step(gathering_step("ablation", trials, [step.name for step in run.failed]))
