"""One seed of Sarcasm-R1's Table 3. An arm loses a reward, not that section of its reply.

Stage 1 has no judges, so each seed runs it once and every arm resumes from its checkpoint, optimiser and all.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadpan.evaluation.held_out import answers_by_id, held_out, write_predictions
from deadpan.llm.ranks import rank, wait_for_all
from deadpan.policy.reasoner import Reasoner
from deadpan.policy.training import train_policy
from deadpan.records import DIMENSIONS, Journal, Metrics

if TYPE_CHECKING:
    from deadpan.config.params import PolicyGrpo


def train_stage_1(*, settings: PolicyGrpo, steps: int, out: Path, journal: Journal, **policy: Any) -> Metrics:
    changes = {"stage_steps": (steps, 0, 0), "dimensions": [], "checkpoint_steps": steps}
    unused: dict[str, Any] = dict.fromkeys([*DIMENSIONS, "judges_server"])
    metrics = _train(settings.model_copy(update=changes), journal, unused | policy)
    if not rank():
        shutil.copytree(journal.checkpoints, out, ignore=shutil.ignore_patterns("trained", "training_args.bin"))
    return metrics


def train_arm(
    *,
    settings: PolicyGrpo,
    stage_steps: tuple[int, int, int],
    dimensions: Sequence[str],
    datasets: Sequence[str],
    max_rows: int | None,
    split: str,
    batch_size: int,
    stage_1: Path,
    prepared: Path,
    predictions: Path,
    journal: Journal,
    **policy: Any,
) -> Metrics:
    copied = journal.checkpoints / "stage-1-copied"
    if not rank() and not copied.exists():
        shutil.copytree(stage_1, journal.checkpoints, dirs_exist_ok=True)
        copied.touch()
    wait_for_all()
    metrics = _train(
        settings.model_copy(update={"stage_steps": stage_steps, "dimensions": dimensions}), journal, policy
    )
    if rank():
        return {}
    scored = {name: rows for name, (rows, _) in held_out(prepared, split, max_rows, datasets).items()}
    reasoner = Reasoner(journal.checkpoints / "trained/model", batch_size)
    answer_to = answers_by_id(reasoner, [row for rows in scored.values() for row in rows], 4 * batch_size, journal)
    for name, rows in scored.items():
        metrics |= write_predictions(predictions, name, rows, [answer_to[row.id] for row in rows])
    return metrics


def _train(settings: PolicyGrpo, journal: Journal, policy: dict[str, Any]) -> Metrics:
    """The model lasts only as long as the step: forty of them would fill a disk."""
    folder = journal.checkpoints / "trained"
    files: dict[str, Any] = {
        "out": folder / "model",
        "report": folder / "stages.json",
        "completions": folder / "completions.jsonl",
    }
    return train_policy(settings=settings, **files, **policy, journal=journal)
