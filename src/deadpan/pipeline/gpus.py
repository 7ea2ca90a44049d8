"""Check a hardware plan against this machine, and lend its GPUs to one job at a time.

A loan is a file lock that the job's processes inherit. It holds across workspaces, and ends when the last of them does.
"""

import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open

from deadpan.config.fields import Base
from deadpan.config.params import Params
from deadpan.errors import DeadpanError
from deadpan.hub import locate
from deadpan.processes import take_lock

_POLL = 0.2  # seconds
_FROZEN_BYTES, _TUNED_BYTES = 2, 20  # a parameter in bfloat16; in float32, with its gradient, Adam and the reference


@dataclass(frozen=True)
class Gpu:
    id: str  # as CUDA_VISIBLE_DEVICES names it
    name: str
    bytes: int


def visible_gpus() -> list[Gpu]:
    """In the order that `hardware` numbers them, which follows any CUDA_VISIBLE_DEVICES that a scheduler set."""
    import torch

    found = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    ids = listed.split(",") if listed else map(str, range(len(found)))
    return [Gpu(given.strip(), gpu.name, gpu.total_memory) for given, gpu in zip(ids, found, strict=False)]


def check_plan(params: Params) -> None:
    hardware = params.hardware
    if not hardware.policy:
        return
    gpus = visible_gpus()
    for role, wanted in hardware.roles.items():
        if wanted and max(wanted) >= len(gpus):
            raise DeadpanError(
                f"hardware.{role} names GPU {max(wanted)}, and PyTorch sees {len(gpus)} here, numbered from 0. "
                "Edit `hardware` in params.yaml; with empty lists, steps run in the flow's own process."
            )
    if hardware.vllm and not shutil.which("vllm"):
        raise DeadpanError("hardware.vllm is set, but there is no `vllm` command. Install deadpan[vllm], or unset it.")


def check_memory(params: Params) -> None:
    """Refuse weights that cannot fit, whatever the activations need on top."""
    hardware, policy = params.hardware, params.policy
    if not hardware.policy:
        return
    judge = _FROZEN_BYTES * _parameters(params.grm.base)
    each = _parameters(policy.base) * (_FROZEN_BYTES if policy.lora else _TUNED_BYTES / len(hardware.policy))
    gpus = visible_gpus()
    for role, need in (("judges", judge), ("policy", each + (0 if hardware.vllm else judge))):
        if need > (have := min(gpus[index].bytes for index in getattr(hardware, role))):
            raise DeadpanError(
                f"The weights alone need {need / 1e9:.0f} GB on each GPU of hardware.{role}, and one has "
                f"{have / 1e9:.0f} GB. Choose a smaller base or, for the policy, LoRA or more GPUs."
            )


@contextmanager
def borrow(gpus: Sequence[Gpu], count: int) -> Iterator[dict[Gpu, int]]:
    """Wait until `count` of these are free, and yield them with their locks' descriptors. Waiting holds none."""
    folder = Path(tempfile.gettempdir(), f"deadpan-gpus-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    said = False
    while True:
        with ExitStack() as files:
            held: dict[Gpu, int] = {}
            for gpu in gpus:
                lock = files.enter_context((folder / f"{gpu.id}.lock").open("a"))
                if take_lock(lock):
                    held[gpu] = lock.fileno()
                if len(held) == count:
                    yield held
                    return
        if not said:
            print("Waiting for a free GPU.", file=sys.stderr, flush=True)
        said = True
        time.sleep(_POLL)


def _parameters(base: Base) -> int:
    total = 0
    for path in locate(base.name, base.revision).glob("model*.safetensors"):
        with safe_open(path, "numpy") as weights:
            total += sum(math.prod(weights.get_slice(name).get_shape()) for name in weights.keys())  # noqa: SIM118
    return total
