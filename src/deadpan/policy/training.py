"""Train the policy through all three reward stages in one trainer, so that the KL reference never moves."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import StatisticsError, correlation, fmean
from typing import TYPE_CHECKING, Any

from deadpan.folder import read_manifest, save_model
from deadpan.grm.voting import Comparison, Decision, Judges
from deadpan.llm.grpo import grpo_trainer, learning_signal
from deadpan.llm.loading import load_tokenizer
from deadpan.llm.probes import write_probes
from deadpan.llm.ranks import from_all, rank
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
    judges_server: str | None,
    rollout_server: str | None,
    journal: Journal,
) -> Metrics:
    rows, manifest, tokenizer = read_jsonl(prompts), read_manifest(start), load_tokenizer(base)
    inference = Inference.model_validate(manifest.inference)
    encode = PromptEncoder(tokenizer, inference)
    folders: dict[Dimension, Path] = {"language": language, "context": context, "emotion": emotion}
    judges = (
        Judges({name: folders[name] for name in settings.dimensions}, judges_server) if settings.dimensions else None
    )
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
        server=rollout_server,
    )
    history = run_trainer(trainer, journal)
    if trainer.is_fsdp_enabled:  # every rank gives its shards, and the first gets them whole
        state = trainer.accelerator.get_state_dict(trainer.model)
        model = None if rank() else trainable_policy(base, lora, seed, start)
        if model:
            model.load_state_dict(state)
    if rank():
        return {}
    datasets = {*manifest.datasets, *(row["dataset"] for row in rows)}
    save_model(out, model, kind="reasoner", base=base, datasets=sorted(datasets), inference=inference)
    write_probes(out, model, encode.probes())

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
        decisions = {dimension: self._decide(dimension, rows, replies, step) for dimension in judged}
        scored: list[dict[str, Any]] = []
        for n, (row, reply) in enumerate(zip(rows, replies, strict=True)):
            correct, won = (
                reply is not None and reply.label == row["label"],
                {name: decisions[name][n].won for name in judged},
            )
            scored.append(
                {
                    "step": step + 1,
                    "stage": stage,
                    **{key: row[key] for key in ("id", "text", "label")},
                    "completion": completions[n],
                    "well_formed": reply is not None,
                    "correct": correct,
                    "won": won,
                    "votes": sum(decisions[name][n].votes for name in judged),
                    "rewards": components(STAGES[stage], reply is not None, correct, won),
                }
            )
        rewards, scored = [sum(entry["rewards"].values()) for entry in scored], from_all(scored)
        if not rank():
            write_jsonl(self.log / f"{step}.jsonl", scored)
        means = {f"rewards/{name}": fmean(entry["rewards"][name] for entry in scored) for name in scored[0]["rewards"]}
        return rewards, {"stage": stage, **means, **rates(scored)}

    def _decide(
        self, dimension: Dimension, rows: Sequence[Mapping[str, Any]], replies: Sequence[Reply | None], step: int
    ) -> list[Decision]:
        # A malformed reply, or a copy of the default, loses without a vote.
        contests = {
            n: Comparison(row["text"], tuple(row["context"]), reply.reasoning[dimension], row["default"][dimension])
            for n, (row, reply) in enumerate(zip(rows, replies, strict=True))
            if reply and reply.reasoning[dimension] != row["default"][dimension]
        }
        assert self.judges is not None
        found = self.judges.decide(dimension, list(contests.values()), self.settings.voting, self.seed + step)
        decisions = dict(zip(contests, found, strict=True))
        return [decisions.get(n, Decision(won=False, votes=0)) for n in range(len(rows))]


def rates(scored: Sequence[Mapping[str, Any]]) -> Metrics:
    """Format, accuracy and win rates. Stored reasoning was written knowing the label, so wins may track correctness."""
    figures = {
        "format_rate": fmean(entry["well_formed"] for entry in scored),
        "accuracy": fmean(entry["correct"] for entry in scored),
        "votes_per_completion": fmean(entry["votes"] for entry in scored),
        **{f"win_rate/{name}": fmean(entry["won"][name] for entry in scored) for name in scored[0]["won"]},
    }
    parsed = [entry for entry in scored if entry["well_formed"]]
    with suppress(StatisticsError):  # undefined when either is constant
        wins, correct = [sum(entry["won"].values()) for entry in parsed], [entry["correct"] for entry in parsed]
        figures["win_correctness_correlation"] = correlation(wins, correct)
    return figures
