"""Both papers' encoder baseline: a stock classifier on the whole dialogue, at the epoch with the best dev macro-F1.

Unlike RedSD, which does not say how it pads, each batch holds texts of like lengths.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainerCallback
from transformers.utils import logging

from deadpan.config.params import Optimiser
from deadpan.evaluation.arms import read_arm
from deadpan.evaluation.held_out import write_guesses
from deadpan.hub import locate
from deadpan.llm.kernels import tune_memory
from deadpan.llm.loading import dtype_of
from deadpan.llm.training import encoder_arguments, like_lengths, run_trainer
from deadpan.metrics import confusion, scores
from deadpan.records import Example, Journal, Metrics, replacing, stable_fraction

if TYPE_CHECKING:
    from deadpan.config.fields import Base
    from deadpan.config.studies import EncoderTraining

_SORTED_BATCHES = 20


def train_encoder(
    *,
    base: Base,
    settings: EncoderTraining,
    arm: str,
    seed: int,
    split: str,
    prepared: Path,
    predictions: Path,
    journal: Journal,
    raw: Path | None = None,
    dialogues: Path | None = None,
) -> Metrics:
    data, folder = read_arm(arm, split, prepared, raw, dialogues), locate(base.name, base.revision)
    most = None if raw else settings.max_rows  # a sample would lose most of the repeats that the leakage study is about
    train, dev = (sorted(rows, key=lambda row: stable_fraction(row.id))[:most] for rows in (data.train, data.dev))
    tokenizer = AutoTokenizer.from_pretrained(folder, truncation_side="left", split_special_tokens=True)
    tune_memory()
    torch.manual_seed(seed)
    logging.set_verbosity_error()  # it reports that the head is new
    model = AutoModelForSequenceClassification.from_pretrained(folder, num_labels=2, dtype=torch.float32)
    logging.set_verbosity_warning()

    def encode(rows: Sequence[Example]) -> Any:
        texts = [" ".join(row.turns) for row in rows]
        return tokenizer(texts, truncation=True, max_length=settings.max_tokens, padding=True, return_tensors="pt")

    def predict(rows: Sequence[Example]) -> list[int | None]:
        found: dict[str, int] = {}
        model.eval()
        with (
            torch.no_grad(),
            torch.autocast(model.device.type, enabled=dtype_of(base.precision) == torch.bfloat16, dtype=torch.bfloat16),
        ):
            for batch in like_lengths(rows, 64, _characters):
                guesses = model(**encode(batch).to(model.device)).logits.argmax(-1).tolist()
                found.update(zip((row.id for row in batch), guesses, strict=True))
        model.train()
        return [found[row.id] for row in rows]

    rng, batches = random.Random(seed), []
    for _ in range(settings.epochs):
        epoch = like_lengths(rng.sample(train, len(train)), settings.batch_size, _characters, _SORTED_BATCHES)
        batches += rng.sample(epoch, len(epoch))
    best = journal.checkpoints / "best.pt"

    class KeepBest(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
            if state.global_step % len(epoch) == 0:
                score = float(scores(confusion([row.label for row in dev], predict(dev)))["macro_f1"])
                journal.log({"dev_macro_f1": score}, state.global_step)
                if not best.exists() or score > torch.load(best, mmap=True)["score"]:
                    with replacing(best) as partial:
                        torch.save({"score": score, "weights": model.state_dict()}, partial)

    optimiser = Optimiser(learning_rate=settings.learning_rate, warmup_steps=len(batches) // 10, checkpoint_steps=500)
    arguments = encoder_arguments(
        optimiser, len(batches), base.precision, seed, journal, train_sampling_strategy="sequential"
    )

    def collate(one: list[list[Example]]) -> Any:
        return {**encode(one[0]), "labels": torch.tensor([row.label for row in one[0]])}

    run_trainer(Trainer(model, arguments, collate, batches, callbacks=[KeepBest()]), journal)
    kept = torch.load(best)
    model.load_state_dict(kept["weights"])
    metrics = {"training_rows": len(train), "dev_macro_f1": kept["score"]}
    for name, rows in data.scored.items():
        metrics |= write_guesses(predictions, name, rows, predict(rows))
    return metrics


def _characters(row: Example) -> int:
    return sum(map(len, row.turns))
