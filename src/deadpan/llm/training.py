"""What supervised training and GRPO share: trainer settings, progress, resuming, and proof that weights moved."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from tqdm import tqdm
from transformers import PrinterCallback, TrainerCallback, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

from deadpan.errors import DeadpanError
from deadpan.llm.loading import device, dtype_of
from deadpan.llm.ranks import rank, wait_for_all
from deadpan.records import Journal, Metrics

if TYPE_CHECKING:
    from deadpan.config.fields import Precision
    from deadpan.config.params import Optimiser

_WHOLE = "whole"  # marks a checkpoint whose files were all written


def trainer_arguments(
    settings: Optimiser, steps: int, precision: Precision, seed: int, journal: Journal
) -> dict[str, Any]:
    on_cpu = device().type == "cpu"
    return {
        "output_dir": str(journal.checkpoints),
        "max_steps": steps,
        "learning_rate": settings.learning_rate,
        "warmup_steps": settings.warmup_steps,
        "save_steps": settings.checkpoint_steps,
        "save_total_limit": 2,
        "seed": seed,
        "use_cpu": on_cpu,
        "bf16": dtype_of(precision) == torch.bfloat16,
        "activation_checkpointing": not on_cpu,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "report_to": "none",
        "disable_tqdm": True,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
    }


def encoder_arguments(
    settings: Optimiser, steps: int, precision: Precision, seed: int, journal: Journal, **more: Any
) -> Any:
    """For an encoder whose dataset is a list of whole batches."""
    options = trainer_arguments(settings, steps, precision, seed, journal) | more
    options.update(activation_checkpointing=False, logging_steps=min(20, steps))
    return on_one_device(TrainingArguments(**options, per_device_train_batch_size=1, weight_decay=0.01))


def like_lengths[Item](
    items: Sequence[Item], size: int, length: Callable[[Item], int], run: int = 0
) -> list[list[Item]]:
    """Batches that need little padding. Items are sorted within each `run` of batches, or else all together."""
    span = size * run or max(1, len(items))
    runs = (sorted(items[start : start + span], key=length) for start in range(0, len(items), span))
    return [own[first : first + size] for own in runs for first in range(0, len(own), size)]


def on_one_device(arguments: Any) -> Any:
    """A process that sees several GPUs trains on one. The trainer would split each batch over all of them."""
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


def run_trainer(trainer: Any, journal: Journal) -> list[Metrics]:
    """Train, from the last whole checkpoint if there is one, and return what each step logged."""
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Reporter(journal))
    trainer.train(resume_from_checkpoint=_last_checkpoint(journal.checkpoints, trainer.args.max_steps))
    return [entry for entry in trainer.state.log_history if "loss" in entry]


def _last_checkpoint(folder: Path, steps: int) -> str | None:
    for checkpoint in folder.glob("checkpoint-*"):
        # From the very last step, the trainer would take one more.
        if not rank() and (not (checkpoint / _WHOLE).exists() or checkpoint.name == f"checkpoint-{steps}"):
            shutil.rmtree(checkpoint)
    wait_for_all()
    last: str | None = get_last_checkpoint(folder) if folder.exists() else None
    return last


class _Reporter(TrainerCallback):
    def __init__(self, journal: Journal) -> None:
        self.journal = journal

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar = tqdm(
            total=state.max_steps,
            initial=state.global_step,
            unit="step",
            mininterval=5,
            leave=False,
            disable=bool(rank()),
        )
        for entry in state.log_history:  # a resumed run's curves start at step 1 too
            self._record(entry)
        self.weights = [weight for weight in kwargs["model"].parameters() if weight.requires_grad]

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.before = self._probe()

    def on_optimizer_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.change = float((self._probe() - self.before).norm())

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        entry = state.log_history[-1]
        if "loss" not in entry:
            return
        if not torch.tensor([entry["loss"], self.change]).isfinite().all():
            raise DeadpanError(f"Training diverged at step {state.global_step}. Lower this step's learning_rate.")
        entry["weight_change"] = self.change
        self._record(entry)
        self.bar.set_postfix(loss=f"{entry['loss']:.3f}", refresh=False)
        self.bar.update(state.global_step - self.bar.n)

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        wait_for_all()
        (Path(args.output_dir) / f"checkpoint-{state.global_step}" / _WHOLE).touch()

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.close()

    def _probe(self) -> torch.Tensor:
        # The first 1,024 values of each tensor: a whole copy would double a fully tuned model's memory.
        held = (
            weight.to_local() if hasattr(weight, "to_local") else weight for weight in self.weights
        )  # this rank's shard
        return torch.cat([weight.detach().flatten()[:1024].float() for weight in held])

    def _record(self, entry: Mapping[str, Any]) -> None:
        metrics = {name: value for name, value in entry.items() if name not in ("step", "epoch") and value is not None}
        self.journal.log(metrics, entry["step"])
