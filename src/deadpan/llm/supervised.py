"""Supervised fine-tuning with a weight on each target token (Sarcasm-R1, Eq. 4)."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import Trainer, TrainingArguments

from deadpan.llm.training import like_lengths, on_one_device, run_trainer, trainer_arguments
from deadpan.records import Journal, Metrics

if TYPE_CHECKING:
    from deadpan.config.fields import Precision
    from deadpan.config.params import Supervised

_SORTED_BATCHES = 16  # batches are cut from runs this long, sorted by length, to save padding


@dataclass(frozen=True)
class Lesson:
    """After reading `ids[: i + 1]` the model should predict `targets[i]`, which counts `weights[i]` times."""

    ids: list[int]
    targets: list[int]
    weights: list[float]

    @classmethod
    def of(cls, prompt: list[int], reply: list[int], reply_weights: list[float]) -> Lesson:
        whole = prompt + reply
        return cls(whole[:-1], whole[1:], [0.0] * (len(prompt) - 1) + reply_weights)


def weighted_loss(model: Any, ids_BT: Tensor, targets_BT: Tensor, weights_BT: Tensor) -> Tensor:
    # Padding is on the right, where causal attention never looks, so it needs no mask.
    hidden_BTD = model.get_decoder()(input_ids=ids_BT, use_cache=False).last_hidden_state
    counted_BT = weights_BT > 0
    logits_NV = model.get_output_embeddings()(hidden_BTD[counted_BT])
    losses_N = cross_entropy(logits_NV.float(), targets_BT[counted_BT], reduction="none")
    return (losses_N * weights_BT[counted_BT]).sum() / weights_BT.sum()


def fine_tune(
    model: Any, items: Sequence[list[Lesson]], settings: Supervised, precision: Precision, seed: int, journal: Journal
) -> Metrics:
    """Train on `settings.steps * settings.batch_size` items. An item's lessons always share a batch."""
    grouped = like_lengths(items, settings.batch_size, lambda item: len(item[0].ids), _SORTED_BATCHES)
    batches = [[lesson for item in batch for lesson in item] for batch in grouped]
    arguments = TrainingArguments(
        **trainer_arguments(settings, settings.steps, precision, seed, journal),
        per_device_train_batch_size=1,
        lr_scheduler_type="cosine_with_min_lr",
        lr_scheduler_kwargs={"min_lr_rate": 0.1},
    )
    history = run_trainer(_Trainer(model, on_one_device(arguments), _collate, batches), journal)
    return {
        "final_loss": fmean(entry["loss"] for entry in history[-10:]),
        "total_weight_change": sum(entry["weight_change"] for entry in history),
    }


def draw(population: Sequence[Any], count: int, rng: random.Random) -> list[Any]:
    """`count` members in random order; none repeats before all have been drawn."""
    drawn: list[Any] = []
    while len(drawn) < count:
        drawn += rng.sample(population, len(population))
    return drawn[:count]


def _collate(batches: list[list[Lesson]]) -> dict[str, Tensor]:
    (lessons,) = batches
    return {
        f"{name}_BT": pad_sequence([torch.tensor(getattr(lesson, name)) for lesson in lessons], batch_first=True)
        for name in ("ids", "targets", "weights")
    }


class _Trainer(Trainer):
    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Tensor:
        with self.accelerator.autocast():
            return weighted_loss(model, **inputs)
