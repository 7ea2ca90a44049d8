"""Rule-based GRPO for a reward model (Sarcasm-R1, section 3.2): a format reward and an outcome reward."""

from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from deadpan.folder import WEIGHTS, read_manifest, save_model
from deadpan.grm.encoding import joined, pair_pieces, probes
from deadpan.grm.supervised import mix
from deadpan.llm.grpo import grpo_trainer, learning_signal
from deadpan.llm.loading import load_base, load_tokenizer, with_trainable_adapter
from deadpan.llm.probes import write_probes
from deadpan.llm.training import run_trainer
from deadpan.prompts.judge import VERDICTS, parse_verdict
from deadpan.records import Dimension, Journal, Metrics, read_pairs

if TYPE_CHECKING:
    from deadpan.config.fields import Base
    from deadpan.config.params import JudgeGrpo

MALFORMED, WRONG, RIGHT = -1.0, 0.0, 1.0


def outcome(reply: str, better_first: bool) -> float:
    verdict = parse_verdict(reply)
    if verdict is None:
        return MALFORMED
    return RIGHT if (verdict == VERDICTS[0]) == better_first else WRONG


def reinforce(
    *,
    dimension: Dimension,
    base: Base,
    settings: JudgeGrpo,
    seed: int,
    pairs: Path,
    start: Path,
    out: Path,
    journal: Journal,
) -> Metrics:
    model = with_trainable_adapter(load_base(base), start / WEIGHTS)
    tokenizer = load_tokenizer(base)
    metrics: Metrics = {}
    if settings.steps:
        own = [pair for pair in read_pairs(pairs) if pair.dimension == dimension]
        # Another seed than the supervised stage's, whose draw the model has just learnt.
        chosen = mix(own, settings.steps * settings.prompts_per_step, settings.mismatched_share, seed + 1)
        prompts = [joined(pair_pieces(tokenizer, pair, better_first=n % 2 == 0)) for n, pair in enumerate(chosen)]

        def reward(step: int, numbers: list[int], replies: list[str]) -> tuple[list[float], Metrics]:
            rewards = [outcome(reply, better_first=n % 2 == 0) for n, reply in zip(numbers, replies, strict=True)]
            return rewards, {
                "format_rate": fmean(value != MALFORMED for value in rewards),
                "accuracy": fmean(value == RIGHT for value in rewards),
            }

        trainer = grpo_trainer(
            model,
            tokenizer,
            prompts,
            reward,
            settings=settings,
            steps=settings.steps,
            max_tokens=settings.max_completion_tokens,
            precision=base.precision,
            seed=seed,
            journal=journal,
        )
        metrics = learning_signal(run_trainer(trainer, journal))
        if not metrics["groups_with_signal"]:
            journal.note(f"GRPO for the {dimension} reward model had no learning signal: every group's rewards tied.")
    save_model(out, model, kind="reward_model", base=base, datasets=read_manifest(start).datasets)
    write_probes(out, model, probes(tokenizer, dimension))
    return metrics
