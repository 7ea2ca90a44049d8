"""Call a step's function in processes of its own, one for each GPU, and relay what it reports."""

import json
import os
import pickle
import resource
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.processes import LOOPBACK, leashed
from deadpan.records import Journal, Metrics

_PATIENCE = timedelta(days=1)  # the others wait while the first saves and scores; we stop them if one dies


def call(function: str, arguments: Mapping[str, Any], journal: Journal) -> Metrics:
    module, _, name = function.partition(":")
    metrics: Metrics = getattr(import_module(module), name)(**arguments, journal=journal)
    return metrics


def call_apart(
    function: str,
    arguments: Mapping[str, Any],
    journal: Journal,
    gpus: Sequence[str],
    ranks: int,
    locks: Sequence[int] = (),
) -> Metrics:
    """The first rank's metrics, with its peak memory. If a rank fails, the others are stopped."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        folder = Path(scratch)
        (folder / "job").write_bytes(pickle.dumps((function, dict(arguments), journal.checkpoints)))
        events = running.enter_context((folder / "events").open("a+b"))
        processes = []
        for rank in range(ranks):
            place = (
                {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks} if ranks > 1 else {}
            )
            environment = {"CUDA_VISIBLE_DEVICES": ",".join(gpus), **LOOPBACK, **{k: str(v) for k, v in place.items()}}
            processes.append(
                running.enter_context(leashed([sys.executable, "-m", __name__, scratch], environment, pass_fds=locks))
            )
        pending, result = b"", {}
        while True:
            codes = [process.poll() for process in processes]
            *lines, pending = (pending + events.read()).split(b"\n")
            for kind, *values in map(json.loads, lines):
                if kind == "error":
                    raise DeadpanError(*values)
                if kind == "result":
                    (result,) = values
                else:
                    getattr(journal, kind)(*values)
            if code := next(filter(None, codes), None):
                raise DeadpanError(
                    f"The step's process ended with status {code}; any error is above, and 137 usually means that "
                    "memory ran out. Running again resumes from the last checkpoint."
                )
            if None not in codes:
                return result
            time.sleep(0.1)


@dataclass
class _Relay:
    checkpoints: Path
    events: Path
    first: bool  # every rank reports the same, so only the first is heard

    def log(self, metrics: Metrics, step: int = 0) -> None:
        self.send("log", metrics, step)

    def note(self, message: str) -> None:
        self.send("note", message)

    def send(self, kind: str, *values: Any) -> None:
        if self.first or kind == "error":
            with self.events.open("a") as events:
                events.write(json.dumps([kind, *values]) + "\n")


def _work(folder: Path) -> None:
    import torch

    function, arguments, checkpoints = pickle.loads((folder / "job").read_bytes())
    rank, ranks, cuda = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)), torch.cuda.is_available()
    relay = _Relay(checkpoints, folder / "events", first=rank == 0)
    if ranks > 1:
        if cuda:
            torch.cuda.set_device(rank)
        torch.distributed.init_process_group(
            "nccl" if cuda else "gloo", (folder / "meeting").as_uri(), _PATIENCE, ranks, rank
        )
    try:
        metrics = call(function, arguments, relay)
    except DeadpanError as error:
        return relay.send("error", str(error))
    except torch.OutOfMemoryError:
        return relay.send("error", "A GPU ran out of memory. Lower this step's batch_size, or choose a smaller base.")
    peaks = {"peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}
    peaks |= {"peak_gpu_memory_gb": torch.cuda.max_memory_reserved() / 1e9} if cuda else {}
    relay.send("result", metrics | peaks)
    if ranks > 1:
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
