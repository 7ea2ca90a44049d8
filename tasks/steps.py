"""Each entry of the step table as a Prefect task, cached under its fingerprint."""

from prefect import task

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
