"""Run a step on the GPUs that `hardware` gives its role, with any vLLM servers that it needs beside it."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from deadpan.config.params import Params
from deadpan.llm.vllm import Launch, folder_server, rollout_server
from deadpan.pipeline import gpus
from deadpan.pipeline.steps import Step
from deadpan.pipeline.worker import call, call_apart
from deadpan.records import Journal, Metrics


def run_placed(
    step: Step, arguments: Mapping[str, Any], journal: Journal, params: Params, logs: Path, tag: Callable[[str], object]
) -> Metrics:
    """`tag` is told the devices, once they are free."""
    hardware = params.hardware
    servers: dict[str, str | None] = dict.fromkeys(step.servers)
    if not (step.role and hardware.policy):
        return call(step.function, {**arguments, **servers}, journal)
    visible = gpus.visible_gpus()
    roles = {role: [visible[index] for index in indices] for role, indices in hardware.roles.items()}
    pool = [gpu for own in roles.values() for gpu in own] if step.every_gpu and hardware.vllm else roles[step.role]
    with gpus.borrow(pool, len(pool) if step.every_gpu else 1) as held, ExitStack() as running:
        tag(", ".join(f"{gpu.id}: {gpu.name}" for gpu in held))
        started, own = time.monotonic(), roles["policy"] if step.every_gpu else list(held)

        def launch(name: str, given: list[gpus.Gpu]) -> Launch:
            return Launch([gpu.id for gpu in given], logs / f"{step.name}-{name}.log", [held[gpu] for gpu in given])

        if hardware.vllm and step.every_gpu:
            judged = arguments.get("dimensions", params.policy.grpo.dimensions) if "judges_server" in servers else []
            if folders := {str(name): arguments[name] for name in judged}:
                servers["judges_server"] = running.enter_context(
                    folder_server(folders, launch("judges", roles["judges"]))
                )
            if roles["rollout"]:
                servers["rollout_server"] = running.enter_context(
                    rollout_server(params.policy, launch("rollout", roles["rollout"]))
                )
        elif hardware.vllm and servers:
            name = step.constants.get("dimension", "reasoner")
            servers["server"], own = (
                running.enter_context(folder_server({name: arguments["model"]}, launch(name, own))),
                [],
            )
        ids = [gpu.id for gpu in own]
        metrics = call_apart(
            step.function, {**arguments, **servers}, journal, ids, max(1, len(ids)), [held[gpu] for gpu in own]
        )
        return metrics | {"gpu_hours": len(held) * (time.monotonic() - started) / 3600}
