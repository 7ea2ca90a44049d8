"""Peak GPU memory of a workspace's policy with its judges, at the longest prompts and replies that its settings allow.

Give it bases from `random_base.py`, which hardly ever stop early. With `--limit`, PyTorch acts as on a smaller GPU.
"""

import argparse
import gc
import json
import random
import tempfile
from pathlib import Path

import torch

from deadpan.config.params import Params, read_params
from deadpan.folder import save_model
from deadpan.grm.voting import Comparison, Judges
from deadpan.llm.decoding import Sampling, sample
from deadpan.llm.grpo import grpo_trainer
from deadpan.llm.loading import load_base, load_tokenizer, with_new_adapter
from deadpan.llm.training import run_trainer
from deadpan.policy.start import trainable_policy
from deadpan.records import DIMENSIONS, Metrics, QuietJournal


def longest_prompts(params: Params, count: int) -> list[list[int]]:
    rng = random.Random(0)
    return [rng.choices(range(100, 1000), k=params.policy.lengths.max_prompt_tokens) for _ in range(count)]


def untrained_judges(params: Params, scratch: Path) -> Judges:
    model = with_new_adapter(load_base(params.grm.base), params.grm.lora, 0)
    save_model(scratch / "judge", model, kind="reward_model", base=params.grm.base, datasets=[])
    return Judges(dict.fromkeys(DIMENSIONS, scratch / "judge"))


def grpo(params: Params, scratch: Path) -> None:
    """Two steps, since the optimiser has no state in the first."""
    policy, judges = params.policy, untrained_judges(params, scratch)
    text, reasoning = " so" * policy.lengths.max_prompt_tokens, " so" * (policy.lengths.max_completion_tokens // 3)

    def reward(step: int, numbers: list[int], texts: list[str]) -> tuple[list[float], Metrics]:
        contests = [Comparison(f"{number}{text}", (), f"{n}{reasoning}", reasoning) for n, number in enumerate(numbers)]
        judges.decide("language", contests, policy.grpo.voting, step)
        return [float(n % 2) for n in range(len(texts))], {}

    journal = QuietJournal(scratch)
    trainer = grpo_trainer(
        trainable_policy(policy.base, policy.lora, 0),
        load_tokenizer(policy.base),
        longest_prompts(params, policy.grpo.prompts_per_step),
        reward,
        settings=policy.grpo,
        steps=2,
        max_tokens=policy.lengths.max_completion_tokens,
        precision=policy.base.precision,
        seed=0,
        journal=journal,
    )
    run_trainer(trainer, journal)


def evaluation(params: Params, scratch: Path) -> None:
    policy, size = params.policy, params.evaluation.batch_size
    how = Sampling(1, policy.lengths.max_completion_tokens, 0, [], size)
    sample(trainable_policy(policy.base, policy.lora, 0), longest_prompts(params, size), how)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--limit", type=float, help="in GB")
    options = parser.parse_args()
    params = read_params(options.workspace / "params.yaml")
    if options.limit:
        torch.cuda.set_per_process_memory_fraction(options.limit * 1e9 / torch.cuda.mem_get_info()[1])
    for work in (evaluation, grpo):
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        with tempfile.TemporaryDirectory() as scratch:
            work(params, Path(scratch))
        peaks = {"tensors_gb": torch.cuda.max_memory_allocated(), "reserved_gb": torch.cuda.max_memory_reserved()}
        print(json.dumps({work.__name__: {name: round(peak / 1e9, 1) for name, peak in peaks.items()}}))


if __name__ == "__main__":
    main()
