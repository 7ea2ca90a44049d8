"""Each entry of the step table as a Prefect task, cached under its fingerprint."""

from collections.abc import Mapping, Sequence

from prefect import task
from prefect.futures import wait

from deadpan.pipeline.flow_run import Run


def run_step(name: str) -> None:
    run = Run.current()
    job = run.plan(name)

    # Prefect caches a result, not files, so a hit counts only while the store still holds the outputs.
    @task(name=name, cache_key_fn=lambda *_: job.key, persist_result=True, refresh_cache=not job.stored)
    def step() -> str:
        if not job.stored:  # Prefect has not heard of what `dvc repro` built
            run.compute(job)
        return job.key

    step()
    run.publish(job)


def run_side_by_side(chains: Mapping[str, Sequence[str]]) -> None:
    """Each chain's steps run in order. With GPUs the chains run at once, and each step waits for a free one."""

    def run_chain(names: Sequence[str]) -> None:
        for name in names:
            run_step(name)

    if not Run.current().has_gpus:
        return run_chain([name for names in chains.values() for name in names])
    futures = [task(run_chain, name=label, persist_result=False).submit(names) for label, names in chains.items()]
    wait(futures)  # one chain's failure must not lose the others' work
    for future in futures:
        future.result()
