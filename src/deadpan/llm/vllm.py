"""Start `vllm serve` on loopback, wait for it, and always stop it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.folder import WEIGHTS, read_manifest
from deadpan.hub import locate
from deadpan.llm.probes import check_probes
from deadpan.llm.served import Served
from deadpan.processes import LOOPBACK, await_server, free_port, logged
from deadpan.records import read_json

if TYPE_CHECKING:
    from deadpan.config.fields import Base
    from deadpan.config.params import Policy

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # what --max-lora-rank accepts
_QUIET = LOOPBACK | {"VLLM_NO_USAGE_STATS": "1"}


@dataclass(frozen=True)
class Launch:
    gpus: Sequence[str] | None  # None leaves the choice to vLLM
    log: Path
    locks: Sequence[int] = ()


def folder_options(folders: Mapping[str, Path], gpus: int) -> list[str]:
    """One base under each folder's adapter, or one folder's own weights, with a replica on each GPU."""
    name, folder = next(iter(folders.items()))
    manifest = read_manifest(folder)
    options = _base_options(manifest.base, folder / WEIGHTS if manifest.weights == "full" else None)
    options += ["--data-parallel-size", str(gpus), "--max-model-len=-1"]  # as long a context as fits
    if manifest.weights != "adapter":
        return [*options, "--served-model-name", name]
    rank = max(read_json(own / WEIGHTS / "adapter_config.json")["r"] for own in folders.values())
    adapters = [json.dumps({"name": key, "path": str(own.resolve() / WEIGHTS)}) for key, own in folders.items()]
    return [*options, *_lora_options(rank, len(folders)), "--lora-modules", *adapters]


def rollout_options(policy: Policy, gpus: int) -> list[str]:
    """What TRL needs in order to send its weights before each rollout."""
    length = policy.lengths.max_prompt_tokens + policy.lengths.max_completion_tokens
    return [
        *_base_options(policy.base, None),
        *("--tensor-parallel-size", str(gpus), "--max-model-len", str(length)),
        *("--weight-transfer-config", '{"backend": "nccl"}', "--logprobs-mode", "processed_logprobs"),
        *(_lora_options(policy.lora.rank, 2) if policy.lora else []),
    ]


def command_line(options: Sequence[str], port: int) -> list[str]:
    return ["vllm", "serve", *options, "--host", "127.0.0.1", "--port", str(port)]


@contextmanager
def folder_server(folders: Mapping[str, Path], launch: Launch) -> Iterator[str]:
    """The address of a server that has each folder's model under its key."""
    with _serving(folder_options(folders, len(launch.gpus or "0")), {}, launch) as url:
        for name, folder in folders.items():
            check_probes(folder, Served(url, name))
        yield url


@contextmanager
def rollout_server(policy: Policy, launch: Launch) -> Iterator[str]:
    switches = {"VLLM_SERVER_DEV_MODE": "1", "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1"}
    with _serving(rollout_options(policy, len(launch.gpus or "0")), switches, launch) as url:
        yield url


def _base_options(base: Base, weights: Path | None) -> list[str]:
    folder, dtype = locate(base.name, base.revision), "float32" if base.precision == "float32" else "bfloat16"
    fixed = ["--enable-prefix-caching", "--generation-config", "vllm"]
    return [str(weights.resolve() if weights else folder), "--tokenizer", str(folder), "--dtype", dtype, *fixed]


def _lora_options(rank: int, adapters: int) -> list[str]:
    return [
        "--enable-lora",
        "--max-loras",
        str(adapters),
        "--max-lora-rank",
        str(min((n for n in _RANKS if n >= rank), default=rank)),
    ]


@contextmanager
def _serving(options: Sequence[str], environment: Mapping[str, str], launch: Launch) -> Iterator[str]:
    port = free_port()
    command, url = command_line(options, port), f"http://127.0.0.1:{port}"
    pinned = {} if launch.gpus is None else {"CUDA_VISIBLE_DEVICES": ",".join(launch.gpus)}
    with logged(command, {**_QUIET, **environment, **pinned}, launch.log, launch.locks) as server:
        await_server("vLLM", f"{url}/health", server, launch.log)
        yield url
