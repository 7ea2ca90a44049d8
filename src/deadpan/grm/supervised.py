"""Chain-of-thought fine-tuning of the reward models, on each pair in both orders (Sarcasm-R1, Eq. 4-5).

Four additions teach a small model to read the text, and settings turn each off: mismatched pairs, a first stage
that the three adapters share, more weight on the deciding tokens, and a loss on the reasonings' own tokens.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadpan.errors import DeadpanError
from deadpan.folder import WEIGHTS, read_manifest, save_model
from deadpan.grm.encoding import joined, pair_pieces
from deadpan.llm.loading import load_base, load_tokenizer, with_new_adapter, with_trainable_adapter
from deadpan.llm.supervised import Lesson, draw, fine_tune
from deadpan.llm.tokens import distinct_first_tokens, encode
from deadpan.prompts import judge
from deadpan.records import Dimension, Journal, Metrics, Pair, read_pairs

if TYPE_CHECKING:
    from deadpan.config.fields import Base
    from deadpan.config.params import JudgeSupervised, Lora


def train_shared(
    *, base: Base, lora: Lora, settings: JudgeSupervised, seed: int, pairs: Path, out: Path, journal: Journal
) -> Metrics:
    """One adapter on all three dimensions, from which each reward model starts."""
    model = with_new_adapter(load_base(base), lora, seed)
    known = read_pairs(pairs)
    return _train(model, base, known, {pair.dataset for pair in known}, settings, seed, out, journal)


def train_dimension(
    *,
    dimension: Dimension,
    base: Base,
    settings: JudgeSupervised,
    seed: int,
    pairs: Path,
    start: Path,
    out: Path,
    journal: Journal,
) -> Metrics:
    model = with_trainable_adapter(load_base(base), start / WEIGHTS)
    own = [pair for pair in read_pairs(pairs) if pair.dimension == dimension]
    return _train(model, base, own, set(read_manifest(start).datasets), settings, seed, out, journal)


def _train(
    model: Any,
    base: Base,
    pairs: list[Pair],
    datasets: set[str],
    settings: JudgeSupervised,
    seed: int,
    out: Path,
    journal: Journal,
) -> Metrics:
    metrics: Metrics = {}
    if settings.steps:
        tokenizer = load_tokenizer(base)
        chosen = mix(pairs, settings.steps * settings.batch_size, settings.mismatched_share, seed)
        items = [[lesson(tokenizer, pair, order, settings) for order in (True, False)] for pair in chosen]
        metrics = fine_tune(model, items, settings, base.precision, seed, journal)
    save_model(out, model, kind="reward_model", base=base, datasets=sorted(datasets))
    return metrics


def mix(pairs: Sequence[Pair], count: int, mismatched_share: float, seed: int) -> list[Pair]:
    """`count` pairs in random order, that share of them mismatched."""
    rng = random.Random(seed)
    mismatched = round(count * mismatched_share)
    chosen: list[Pair] = []
    for kind, wanted in (("mismatched", mismatched), ("synthesized", count - mismatched)):
        pool = [pair for pair in pairs if pair.kind == kind]
        if wanted and not pool:
            raise DeadpanError(f"There are no {kind} training pairs. See data/quarantine, or change mismatched_share.")
        chosen += draw(pool, wanted, rng)
    rng.shuffle(chosen)
    return chosen


def lesson(tokenizer: Any, pair: Pair, better_first: bool, settings: JudgeSupervised) -> Lesson:
    prompt = pair_pieces(tokenizer, pair, better_first)
    reply = [*encode(tokenizer, judge.reply_pieces(pair.strength, pair.flaw, better_first)), [tokenizer.eos_token_id]]
    deciding = (1, len(reply) - 2)
    weights = [settings.decision_weight if n in deciding else 1.0 for n, piece in enumerate(reply) for _ in piece]
    result = Lesson.of(joined(prompt), joined(reply), weights)

    # Over the second half of each reasoning, predict its assessment. Nothing is sampled at these positions, and they
    # give a signal right where the text and the reasoning meet, which the verdict alone takes far longer to find.
    sound, weak = distinct_first_tokens(tokenizer, [judge.SOUND, judge.WEAK])
    for piece, is_better in ((1, better_first), (3, not better_first)):
        end = len(joined(prompt[: piece + 1]))
        positions = range(end - len(prompt[piece]) // 2, end + 1)
        for position in positions:
            result.targets[position] = sound if is_better else weak
            result.weights[position] = settings.candidate_weight / len(positions)
    return result
