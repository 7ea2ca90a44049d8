"""Train the policy through all three reward stages in one trainer, so that the KL reference never moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import StatisticsError, correlation, fmean
from typing import TYPE_CHECKING, Any

from deadpan.folder import read_manifest, save_model
from deadpan.grm.voting import Comparison, Judges, win_probability
from deadpan.llm.grpo import grpo_trainer, learning_signal
from deadpan.llm.loading import load_tokenizer
from deadpan.llm.training import run_trainer
from deadpan.policy.encoding import Inference, PromptEncoder
from deadpan.policy.rewards import STAGES, components, stage_at
from deadpan.policy.start import trainable_policy
from deadpan.prompts.reasoner import Reply, parse
from deadpan.records import Dimension, Journal, Metrics, read_jsonl, write_json, write_jsonl

if TYPE_CHECKING:
    from deadpan.config.fields import Base
    from deadpan.config.params import Lora, PolicyGrpo


def train_policy(
    *,
    base: Base,
    lora: Lora | None,
    settings: PolicyGrpo,
    seed: int,
    prompts: Path,
    start: Path,
    language: Path,
    context: Path,
    emotion: Path,
    out: Path,
    report: Path,
    completions: Path,
    journal: Journal,
) -> Metrics:
    rows, manifest, tokenizer = read_jsonl(prompts), read_manifest(start), load_tokenizer(base)
    inference = Inference.model_validate(manifest.inference)
    encode = PromptEncoder(tokenizer, inference)
    folders: dict[Dimension, Path] = {"language": language, "context": context, "emotion": emotion}
    judges = Judges({name: folders[name] for name in settings.dimensions}) if settings.dimensions else None
    reward = StagedReward(rows, judges, settings, seed, journal.checkpoints / "completions")
    model = trainable_policy(base, lora, seed, start)
    trainer = grpo_trainer(
        model,
        tokenizer,
        [encode(row["text"], row["context"]) or [] for row in rows],
        reward,
        settings=settings,
        steps=sum(settings.stage_steps),
        max_tokens=inference.max_completion_tokens,
        precision=base.precision,
        seed=seed,
        journal=journal,
    )
    history = run_trainer(trainer, journal)
    datasets = {*manifest.datasets, *(row["dataset"] for row in rows)}
    save_model(out, model, kind="reasoner", base=base, datasets=sorted(datasets), inference=inference)

    scored = [entry for step in range(len(history)) for entry in read_jsonl(reward.log / f"{step}.jsonl")]
    write_jsonl(completions, scored)
    stages = {}
    for stage in STAGES:
        if steps := [entry for entry in history if entry["stage"] == stage]:
            own = [entry for entry in scored if entry["stage"] == stage]
            stages[f"stage_{stage}"] = learning_signal(steps) | rates(own) | {"final_kl": steps[-1].get("kl", 0.0)}
            if not stages[f"stage_{stage}"]["groups_with_signal"]:
                journal.note(f"The policy's stage {stage} had no learning signal: every group's rewards tied.")
    write_json(report, stages)
    return {f"{stage}/{name}": value for stage, figures in stages.items() for name, value in figures.items()}


@dataclass(frozen=True)
class StagedReward:
    rows: Sequence[Mapping[str, Any]]
    judges: Judges | None
    settings: PolicyGrpo
    seed: int
    log: Path

    def __call__(self, step: int, numbers: list[int], completions: list[str]) -> tuple[list[float], Metrics]:
        stage = stage_at(step, self.settings.stage_steps)
        rows, replies = [self.rows[number] for number in numbers], [parse(text) for text in completions]
        judged = self.settings.dimensions if STAGES[stage].needs_judges else []
        wins = {dimension: self._wins(dimension, rows, replies, step) for dimension in judged}
        scored: list[dict[str, Any]] = []
        for n, (row, reply) in enumerate(zip(rows, replies, strict=True)):
            correct, won = reply is not None and reply.label == row["label"], {name: wins[name][n] for name in judged}
            scored.append(
                {
                    "step": step + 1,
                    "stage": stage,
                    **{key: row[key] for key in ("id", "text", "label")},
                    "completion": completions[n],
                    "well_formed": reply is not None,
                    "correct": correct,
                    "won": won,
                    "rewards": components(STAGES[stage], reply is not None, correct, won),
                }
            )
        write_jsonl(self.log / f"{step}.jsonl", scored)
        means = {f"rewards/{name}": fmean(entry["rewards"][name] for entry in scored) for name in scored[0]["rewards"]}
        return [sum(entry["rewards"].values()) for entry in scored], {"stage": stage, **means, **rates(scored)}

    def _wins(
        self, dimension: Dimension, rows: Sequence[Mapping[str, Any]], replies: Sequence[Reply | None], step: int
    ) -> list[bool]:
        # A malformed reply, or a copy of the default, loses without a vote.
        contests = {
            n: Comparison(row["text"], row["context"], reply.reasoning[dimension], row["default"][dimension])
            for n, (row, reply) in enumerate(zip(rows, replies, strict=True))
            if reply and reply.reasoning[dimension] != row["default"][dimension]
        }
        won = {}
        if contests:
            assert self.judges is not None
            votes_NOK = self.judges.vote(dimension, list(contests.values()), self.settings.voting, self.seed + step)
            won = dict(zip(contests, (win_probability(votes_NOK) > 0.5).tolist(), strict=True))
        return [won.get(n, False) for n in range(len(rows))]


def rates(scored: Sequence[Mapping[str, Any]]) -> Metrics:
    """Format, accuracy and win rates. Stored reasoning was written knowing the label, so wins may track correctness."""
    figures = {
        "format_rate": fmean(entry["well_formed"] for entry in scored),
        "accuracy": fmean(entry["correct"] for entry in scored),
        **{f"win_rate/{name}": fmean(entry["won"][name] for entry in scored) for name in scored[0]["won"]},
    }
    parsed = [entry for entry in scored if entry["well_formed"]]
    with suppress(StatisticsError):  # undefined when either is constant
        wins, correct = [sum(entry["won"].values()) for entry in parsed], [entry["correct"] for entry in parsed]
        figures["win_correctness_correlation"] = correlation(wins, correct)
    return figures
