"""Each step as a Prefect task, cached under its fingerprint."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from prefect import task
from prefect.futures import wait

from deadpan.operation.promotion import consider
from deadpan.pipeline.flow_run import Job, Run, Step, execute_elsewhere

DASK = "DASK_SCHEDULER_ADDRESS"


def run_step(step: str | Step) -> None:
    run = Run.current()
    job = run.plan(step)
    _cached(job, run.compute)()
    run.publish(job)


def run_side_by_side(chains: Mapping[str, Sequence[str]]) -> None:
    """Each chain's steps run in order. With GPUs the chains run at once, and each step waits for a free one."""

    def run_chain(names: Sequence[str]) -> None:
        for name in names:
            run_step(name)

    _at_once({label: partial(run_chain, names) for label, names in chains.items()})


def run_each(steps: Sequence[Step]) -> None:
    """Independent steps, over Dask's workers or the free GPUs. One that fails does not stop the others."""
    run = Run.current()

    def attempt(step: Step) -> None:
        with run.attempt(step):
            run_step(step)

    for step in steps:
        if step.kept:  # it pays for replies, and the cap on that holds within one process
            attempt(step)
    if os.environ.get(DASK):
        _on_dask([step for step in steps if not step.kept])
    else:
        _at_once({step.name: partial(attempt, step) for step in steps if not step.kept})


@task(persist_result=False)
def promote(model: str) -> dict[str, str]:
    """Register the workspace's model, and make it the champion if it is better. Returns any harm that it would do."""
    run = Run.current()
    return consider(run, run.workspace.root / "models" / model)


def _cached(job: Job, compute: Callable[[Job], None]) -> Any:
    # Prefect caches a result, not files, so a hit counts only while the store still holds the outputs.
    @task(name=job.step.name, cache_key_fn=lambda *_: job.key, persist_result=True, refresh_cache=not job.stored)
    def step() -> str:
        if not job.stored:  # Prefect has not heard of what `dvc repro` built
            compute(job)
        return job.key

    return step


@task(persist_result=False)
def _chain(work: Callable[[], None]) -> None:
    work()


def _at_once(works: Mapping[str, Callable[[], None]]) -> None:
    if not Run.current().has_gpus:
        for work in works.values():
            work()
        return
    futures = [_chain.with_options(name=label).submit(work) for label, work in works.items()]
    wait(futures)  # one's failure must not lose the others' work
    for future in futures:
        future.result()


def _on_dask(steps: Sequence[Step]) -> None:
    from deadpan.pipeline.cluster import dask_runner

    run, started = Run.current(), []
    with dask_runner(os.environ[DASK]) as runner:
        for step in steps:
            with run.attempt(step):
                work = _cached(job := run.plan(step), partial(execute_elsewhere, run.workspace))
                started.append((job, work if job.stored else runner.submit(work, {}).result))
        for job, finish in started:
            with run.attempt(job.step):
                finish()
                run.publish(job)
