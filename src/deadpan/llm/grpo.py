"""GRPO (Sarcasm-R1, Eq. 1-3) on TRL's trainer, with each prompt encoded once for its group."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

import torch
from datasets import Dataset
from torch import Tensor
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from deadpan.llm.decoding import TRUNK, Sampling, sample, visible
from deadpan.llm.ranks import rank, ranks
from deadpan.llm.token_scores import TokenScores
from deadpan.llm.tokens import end_tokens
from deadpan.llm.training import on_one_device, trainer_arguments
from deadpan.processes import free_port
from deadpan.records import Journal, Metrics

if TYPE_CHECKING:
    from deadpan.config.fields import Precision
    from deadpan.config.params import Grpo

# Given the step (from 0), each completion's prompt number and its text: the rewards, and figures to log.
Reward = Callable[[int, list[int], list[str]], tuple[list[float], Metrics]]


def grpo_trainer(
    model: Any,
    tokenizer: Any,
    prompts: Sequence[list[int]],
    reward: Reward,
    *,
    settings: Grpo,
    steps: int,
    max_tokens: int,
    precision: Precision,
    seed: int,
    journal: Journal,
    server: str | None = None,
) -> SharedPromptTrainer:
    """A trainer whose KL reference is `model` as it is now. With a vLLM `server`, that does the sampling."""
    size = settings.group_size
    own = size * settings.prompts_per_step // ranks()  # each rank has whole groups, or a part of one
    count, stop = min(size, own), end_tokens(model, tokenizer)
    how = Sampling(count, max_tokens, settings.temperature, stop, batch_size=own, first=rank() * own % size)

    def roll_out(numbers: list[str], trainer: GRPOTrainer) -> dict[str, Any]:
        # TRL repeats each prompt for its group. Seeding by step makes a resumed run sample what a whole one would.
        ids = [prompts[int(n)] for n in numbers]
        if server:
            completions = trainer.vllm_generation.generate(prompts=ids, images=None, num_generations=size)[1]
        else:
            groups = sample(model, ids[::count], how, seed + trainer.state.global_step)
            completions = [continuation.tokens for group in groups for continuation in group]
        return {"prompt_ids": ids, "completion_ids": completions, "logprobs": None}

    def total(prompts: list[str], completions: list[str], trainer_state: Any, log_metric: Any, **_: Any) -> Any:
        rewards, figures = reward(trainer_state.global_step, [int(n) for n in prompts], completions)
        for name, value in figures.items():
            log_metric(name, value)
        return rewards

    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    common = grpo_arguments(settings, steps, max_tokens, precision, seed, journal)
    arguments = on_one_device(GRPOConfig(**common, **_sharding(model), **_vllm(server)))
    # TRL drops a last partial batch, so there must be at least one whole one.
    numbers = [str(n % len(prompts)) for n in range(max(len(prompts), settings.prompts_per_step))]
    dataset = Dataset.from_dict({"prompt": numbers})
    return SharedPromptTrainer(model, total, arguments, dataset, processing_class=tokenizer, rollout_func=roll_out)


def grpo_arguments(
    settings: Grpo, steps: int, max_tokens: int, precision: Precision, seed: int, journal: Journal
) -> dict[str, Any]:
    return {
        **trainer_arguments(settings, steps, precision, seed, journal),
        "lr_scheduler_type": "constant_with_warmup",
        "num_generations": settings.group_size,
        # One batch a step: TRL would shuffle the groups across several, each of which would encode most prompts.
        "per_device_train_batch_size": settings.group_size * settings.prompts_per_step // ranks(),
        "max_completion_length": max_tokens,
        "temperature": settings.temperature,
        "beta": settings.beta,
        # With one prompt to a step, these make TRL's loss Eq. 3. Its defaults do not.
        "loss_type": "dapo",
        "scale_rewards": "group",
        "use_bias_correction_kl": False,
        "num_iterations": 1,
    }


def _sharding(model: Any) -> dict[str, Any]:
    """An adapter is small enough for each GPU to hold with its optimiser. Fully tuned weights are sharded."""
    if ranks() == 1:
        return {}
    if hasattr(
        model, "peft_config"
    ):  # a rank makes a forward pass for each of its prompts, so none may be a collective
        return {"ddp_find_unused_parameters": False, "ddp_broadcast_buffers": False}
    # By default TRL would spread each rank's KL reference over all the GPUs.
    return {"fsdp": True, "fsdp_config": {"version": 2}, "model_init_kwargs": {"device_map": None}}


def _vllm(server: str | None) -> dict[str, Any]:
    if not server:
        return {}
    reach = {
        "vllm_mode": "server",
        "vllm_server_base_url": server,
        "vllm_server_host": "127.0.0.1",
        "vllm_group_port": free_port(),
    }
    return {"use_vllm": True, "vllm_importance_sampling_correction": False, **reach}  # Eq. 3 has no such correction


def learning_signal(history: Sequence[Metrics]) -> Metrics:
    """What a run of steps had to learn from. A group whose rewards are all equal teaches nothing."""
    return {
        "steps": len(history),
        "groups_with_signal": 1 - fmean(entry["frac_reward_zero_std"] for entry in history),
        "mean_reward": fmean(entry["reward"] for entry in history),
        "total_weight_change": sum(entry["weight_change"] for entry in history),
    }


class SharedPromptTrainer(GRPOTrainer):
    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: Tensor, attention_mask: Tensor, logits_to_keep: int, *_: Any, **options: Any
    ) -> tuple[Tensor, Tensor, None]:
        prompt_BP, completion_BC = input_ids.tensor_split([-logits_to_keep], dim=1)
        in_prompt_BP, in_completion_BC = attention_mask.bool().tensor_split([-logits_to_keep], dim=1)
        rows_of = defaultdict(list)
        for row, (ids, real) in enumerate(zip(prompt_BP, in_prompt_BP, strict=True)):
            rows_of[tuple(ids[real].tolist())].append(row)
        logps_BC = torch.zeros(completion_BC.shape, device=input_ids.device)
        entropies_BC = torch.zeros_like(logps_BC)
        for prompt, rows in rows_of.items():
            completions = [completion_BC[row, in_completion_BC[row]] for row in rows]
            with self.accelerator.autocast():
                logits_NV = _tree_logits(model, input_ids.new_tensor(prompt), completions)
            logps_N, entropy_N = TokenScores.apply(
                logits_NV, torch.cat(completions), self.temperature, options.get("compute_entropy")
            )
            chosen_BC = torch.zeros_like(in_completion_BC)
            chosen_BC[rows] = in_completion_BC[rows]
            logps_BC = logps_BC.masked_scatter(chosen_BC, logps_N)
            entropies_BC[chosen_BC] = entropy_N
        return logps_BC, entropies_BC, None


def _tree_logits(model: Any, prompt_P: Tensor, completions: list[Tensor]) -> Tensor:
    """The logits behind every completion token, from one sequence that holds the prompt once."""
    trunk = len(prompt_P) - 1  # its last token opens each branch, where it predicts the first completion token
    pieces = [prompt_P[:-1], *(torch.cat([prompt_P[-1:], completion[:-1]]) for completion in completions)]
    branch_L = torch.cat([torch.full_like(piece, TRUNK + n) for n, piece in enumerate(pieces)])
    position_L = torch.cat([torch.arange(len(piece)) + (trunk if n else 0) for n, piece in enumerate(pieces)])
    logits_1NV: Tensor = model(
        input_ids=torch.cat(pieces)[None],
        position_ids=position_L[None].to(prompt_P.device),
        attention_mask=visible(branch_L, branch_L)[None, None],
        logits_to_keep=len(branch_L) - trunk,
        use_cache=False,
    ).logits
    return logits_1NV.squeeze(0)
