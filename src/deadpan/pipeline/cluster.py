"""Reach a Dask scheduler through prefect-dask."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle

from deadpan.errors import DeadpanError


@contextmanager
def dask_runner(address: str) -> Iterator[Any]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise DeadpanError("DASK_SCHEDULER_ADDRESS is set, but Dask is not installed. Install deadpan[dask].") from None
    for package in {"flows", "tasks"} & sys.modules.keys():  # workers have deadpan, but cannot import the workspace
        cloudpickle.register_pickle_by_value(sys.modules[package])
    runner: Any = DaskTaskRunner(address=address)
    with runner:
        try:
            runner.client  # noqa: B018 (it connects)
        except OSError, ValueError:
            raise DeadpanError(
                "No Dask scheduler answers at DASK_SCHEDULER_ADDRESS. Start it, or unset that."
            ) from None
        yield runner
