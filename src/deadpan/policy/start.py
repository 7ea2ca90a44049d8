"""A supervised start on a teacher's reasoning, or else the starter corpus's.

The paper has none, but a small model never finds the format without it.
"""

import random
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from deadpan.errors import DeadpanError
from deadpan.folder import WEIGHTS, read_manifest, save_model
from deadpan.hub import locate
from deadpan.llm.loading import load_base, load_tokenizer, load_weights, with_new_adapter, with_trainable_adapter
from deadpan.llm.probes import write_probes
from deadpan.llm.supervised import Lesson, draw, fine_tune
from deadpan.llm.tokens import encode
from deadpan.policy.encoding import Inference, PromptEncoder
from deadpan.prompts.reasoner import Reply, render
from deadpan.records import Journal, Metrics, read_examples

if TYPE_CHECKING:
    from deadpan.config.fields import Base
    from deadpan.config.params import Lengths, Lora, Supervised


def train_start(
    *,
    base: Base,
    lora: Lora | None,
    lengths: Lengths,
    settings: Supervised,
    seed: int,
    examples: Path,
    reasoning: Path,
    out: Path,
    journal: Journal,
) -> Metrics:
    inference = Inference.current(lengths)
    if not settings.steps:
        save_model(out, None, kind="reasoner", base=base, datasets=[], inference=inference)
        return {}
    tokenizer = load_tokenizer(base)
    encode_prompt = PromptEncoder(tokenizer, inference)
    lessons = []
    rows, count = read_examples(reasoning), settings.steps * settings.batch_size
    rows = random.Random(seed).sample(rows, min(count, len(rows))) or read_examples(examples)
    for row in rows:
        if "reason" in row.annotations and (prompt := encode_prompt(row.text, row.context)):
            reply = encode(tokenizer, [render(Reply(row.annotations["reason"], row.label))])[0] + [
                tokenizer.eos_token_id
            ]
            lessons.append([Lesson.of(prompt, reply, [1.0] * len(reply))])
    if not lessons:
        raise DeadpanError("No example with reasoning fits in policy.lengths.max_prompt_tokens. Raise that setting.")
    model = trainable_policy(base, lora, seed)
    chosen = draw(lessons, count, random.Random(seed))
    metrics = fine_tune(model, chosen, settings, base.precision, seed, journal)
    save_model(
        out,
        model,
        kind="reasoner",
        base=base,
        datasets=sorted({row.annotations.get("dataset", "starter") for row in rows}),
        inference=inference,
    )
    write_probes(out, model, encode_prompt.probes())
    return metrics


def trainable_policy(base: Base, lora: Lora | None, seed: int, start: Path | None = None) -> Any:
    """The policy saved at `start`, or else the base, ready to train."""
    saved = start / WEIGHTS if start and read_manifest(start).weights != "base" else None
    if lora is None:
        # Updates of 1e-6 vanish in bfloat16, so fully tuned weights stay in float32 under autocast.
        return load_weights(saved or locate(base.name, base.revision), torch.float32)
    return with_trainable_adapter(load_base(base), saved) if saved else with_new_adapter(load_base(base), lora, seed)
