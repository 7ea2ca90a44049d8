"""A GRPO step of the started policy: ours against TRL's stock `GRPOTrainer`, without judges and with them (stage 3).

The stock trainer's `generate` is steered to the tokens that ours sampled, so both do the same work on the same text.
It runs without activation checkpointing, at its best micro-batch size. Each side has a process of its own, for its peak
memory, and they take turns. Each first step warms up and is not timed. Gradients are compared in float32, at the
second step, when the KL term has one too.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from peft import PeftModel
from plain_judges import PlainJudges
from transformers import AutoModelForCausalLM, PrinterCallback, TrainerCallback
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from deadpan.config.fields import Precision
from deadpan.config.params import read_params
from deadpan.folder import WEIGHTS, read_manifest
from deadpan.grm.voting import Judges
from deadpan.hub import locate
from deadpan.llm.grpo import grpo_arguments, grpo_trainer
from deadpan.llm.kernels import tune_memory
from deadpan.llm.loading import device, dtype_of, load_tokenizer
from deadpan.llm.training import on_one_device
from deadpan.policy.encoding import Inference, PromptEncoder
from deadpan.policy.start import trainable_policy
from deadpan.policy.training import StagedReward
from deadpan.records import DIMENSIONS, QuietJournal, read_examples, read_jsonl, stable_fraction

LONG_TOKENS = (400, 600)


@dataclass(frozen=True)
class Case:
    workspace: Path
    steps: int  # after the one that warms up
    long: bool = False
    judged: bool = False
    precision: Precision | None = None
    replay: dict[int, tuple[int, list[list[int]]]] | None = None  # for the stock trainer: each step's row and tokens
    micro_batch: int = 8
    pairs_per_batch: int = 1


@dataclass
class Measured:
    seconds: list[float] = field(default_factory=list)
    sampled: dict[int, tuple[int, list[list[int]]]] = field(default_factory=dict)
    tokens: int = 0
    prompt_tokens: float = 0
    gradient: Any = None
    peak_gb: float = 0


class Clock(TrainerCallback):
    def __init__(self, measured: Measured) -> None:
        self.measured = measured

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.started = time.perf_counter()

    def on_pre_optimizer_step(self, *_: Any, **kwargs: Any) -> None:
        gradients = [weight.grad.flatten() for weight in kwargs["model"].parameters() if weight.grad is not None]
        self.measured.gradient = torch.cat(gradients).float().cpu().numpy()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.measured.seconds.append(time.perf_counter() - self.started)


def rows_of(case: Case, encode: PromptEncoder) -> list[dict[str, Any]]:
    if not case.long:
        rows = read_jsonl(case.workspace / "data/policy_prompts.jsonl")
        return ([row for row in rows if row["dataset"] in ("ghosh", "isarcasm")] or rows)[: case.steps + 1]
    posts = sorted(
        read_examples(case.workspace / "data/prepared/iac_v2/train.jsonl"), key=lambda row: stable_fraction(row.id)
    )
    low, high = LONG_TOKENS
    return [vars(row) for row in posts if low <= len(encode(row.text, []) or []) <= high][: case.steps + 1]


def measure(case: Case) -> Measured:
    policy, start = read_params(case.workspace / "params.yaml").policy, case.workspace / "models/reasoner_start"
    base = policy.base.model_copy(update={"precision": case.precision or policy.base.precision})
    voting = policy.grpo.voting.model_copy(update={"votes": 16})
    changes = {"prompts_per_step": 1, "checkpoint_steps": 10**6, "voting": voting, "stage_steps": (0, 0, 1)}
    settings, tokenizer = policy.grpo.model_copy(update=changes), load_tokenizer(base)
    inference, measured = Inference.model_validate(read_manifest(start).inference), Measured()
    encode = PromptEncoder(tokenizer, inference)
    rows = rows_of(case, encode)
    prompts = [encode(row["text"], row["context"]) or [] for row in rows]
    folders = {name: case.workspace / "models/grm" / name for name in DIMENSIONS}
    judges = (PlainJudges if case.replay else Judges)(folders) if case.judged else None
    PlainJudges.pairs_per_batch = case.pairs_per_batch
    with tempfile.TemporaryDirectory() as scratch:
        staged = StagedReward(rows, judges, settings, 0, Path(scratch))

        def reward(step: int, numbers: list[int], texts: list[str]) -> tuple[list[float], dict[str, float]]:
            return staged(step, numbers, texts) if judges and step else ([float(len(text) % 7) for text in texts], {})

        options: dict[str, Any] = {
            "settings": settings,
            "steps": case.steps + 1,
            "max_tokens": inference.max_completion_tokens,
            "precision": base.precision,
            "seed": 0,
            "journal": QuietJournal(Path(scratch)),
        }
        if case.replay:
            tune_memory()  # the allocator's settings are not what is compared
            weights = AutoModelForCausalLM.from_pretrained(
                locate(base.name, base.revision), dtype=dtype_of(base.precision)
            )
            model = PeftModel.from_pretrained(weights.to(device()), start / WEIGHTS, is_trainable=True)
            trainer = stock_trainer(case, model, tokenizer, prompts, reward, options)
        else:
            trainer = grpo_trainer(trainable_policy(base, policy.lora, 0, start), tokenizer, prompts, reward, **options)
        generate = trainer._generate

        def recording(asked: list[str]) -> Any:
            found = generate(asked)
            measured.sampled[trainer.state.global_step] = (prompts.index(list(found[0][0])), found[1])
            return found

        trainer._generate = recording
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(Clock(measured))
        trainer.args.save_strategy = "no"
        if (
            case.precision
        ):  # Adam would blow up rounding errors in the first update, and clipping would hide a wrong scale
            trainer.args.optim, trainer.args.learning_rate, trainer.args.max_grad_norm = "sgd", 0.1, 0
        trainer.train()
    timed = [measured.sampled[step] for step in range(1, case.steps + 1)]
    measured.tokens = sum(len(ids) for _, group in timed for ids in group)
    measured.prompt_tokens = fmean([len(prompts[row]) for row, _ in timed] or [0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    measured.peak_gb = (torch.cuda.max_memory_reserved() if torch.cuda.is_available() else peak) / 1e9
    return measured


def stock_trainer(
    case: Case,
    model: Any,
    tokenizer: Any,
    prompts: list[list[int]],
    reward: Callable[..., Any],
    options: dict[str, Any],
) -> Any:
    replay, generate = case.replay or {}, model.generate
    size = options["settings"].group_size

    def steered(input_ids: torch.Tensor, **arguments: Any) -> Any:
        wanted = replay[trainer.state.global_step][1]

        def force(so_far: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            at = so_far.shape[1] - input_ids.shape[1]
            scores[range(size), [ids[min(at, len(ids) - 1)] for ids in wanted]] = 1e4
            return scores

        return generate(input_ids=input_ids, **arguments, logits_processor=[force])

    def total(completions: list[str], trainer_state: Any, **_: Any) -> Any:
        step = trainer_state.global_step
        return reward(step, [replay[step][0]] * size, completions)[0]

    model.generate = steered
    arguments: dict[str, Any] = grpo_arguments(**options) | {
        "per_device_train_batch_size": min(size, case.micro_batch),
        "gradient_accumulation_steps": max(1, size // case.micro_batch),
        "activation_checkpointing": False,
        "shuffle_dataset": False,
    }
    texts = [tokenizer.decode(prompts[row]) for row, _ in replay.values()]
    config = on_one_device(GRPOConfig(**arguments))
    trainer = GRPOTrainer(model, total, config, Dataset.from_dict({"prompt": texts}), processing_class=tokenizer)
    return trainer


def apart(case: Case) -> Measured:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        measured = pool.submit(measure, case).result()
    side = f"stock, micro-batch {case.micro_batch}" if case.replay else "deadpan"
    print(f"{side}: {', '.join(f'{took:.1f}' for took in measured.seconds)} s", file=sys.stderr)
    return measured


def compare(case: Case, micro_batches: list[int]) -> dict[str, Any]:
    ours = apart(case)
    tried = {size: apart(replace(case, replay=ours.sampled, micro_batch=size)) for size in micro_batches}
    best = min(tried, key=lambda size: sum(tried[size].seconds[1:]))
    sides = {"deadpan": ours, "stock": tried[best]}
    seconds = {name: fmean(side.seconds[1:]) for name, side in sides.items()}
    return {
        "seconds_per_step": seconds,
        "speedup": seconds["stock"] / seconds["deadpan"],
        "prompt_tokens": ours.prompt_tokens,
        "completion_tokens": {name: side.tokens for name, side in sides.items()},
        "peak_gb": {name: side.peak_gb for name, side in sides.items()},
        "stock_micro_batch": best,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--judged-steps", type=int, default=1)
    parser.add_argument("--pairs-per-batch", type=int, default=1, help="for plain judging; judge.py finds the best")
    parser.add_argument("--stage-3-only", type=int, metavar="MICRO_BATCH", help="of the stock trainer")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    case = Case(options.workspace, options.steps, pairs_per_batch=options.pairs_per_batch)
    if options.stage_3_only:
        judged = replace(case, judged=True, steps=options.judged_steps)
        return print(json.dumps({"stage_3": compare(judged, [options.stage_3_only])}))
    short = compare(case, [8, 4, 2])
    result: dict[str, Any] = {"speedup": short["speedup"], "short_prompts": short}
    if (options.workspace / "data/prepared/iac_v2").is_dir():
        result["long_prompts"] = compare(replace(case, long=True, steps=min(2, options.steps)), [4, 1])
    result["stage_3"] = compare(replace(case, judged=True, steps=options.judged_steps), [short["stock_micro_batch"]])
    ours = apart(exact := replace(case, steps=1, precision="float32"))
    stock = apart(replace(exact, replay=ours.sampled))
    result["gradient_error"] = float(np.linalg.norm(ours.gradient - stock.gradient) / np.linalg.norm(stock.gradient))
    print(json.dumps(result, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
