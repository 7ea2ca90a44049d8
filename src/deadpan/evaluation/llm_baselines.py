"""Sarcasm-R1's Table 2 baselines that are no encoders: the majority class, and LLMs prompted or fine-tuned."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from deadpan.config.fields import Base
from deadpan.config.params import Lora, Supervised
from deadpan.evaluation.held_out import held_out, write_guesses
from deadpan.llm.client.jobs import Funnel, Job, Work, open_asker, read
from deadpan.llm.client.messages import Request
from deadpan.llm.decoding import Sampling, sample
from deadpan.llm.loading import load_base, load_tokenizer, with_new_adapter
from deadpan.llm.supervised import Lesson, draw, fine_tune
from deadpan.llm.tokens import chat_frame, encode, end_tokens
from deadpan.policy.defaults import balanced
from deadpan.prompts import baseline
from deadpan.records import Example, Journal, Metrics, read_examples

if TYPE_CHECKING:
    from deadpan.config.params import Evaluation
    from deadpan.config.studies import FineTuning
    from deadpan.config.synthesis import Access, Llm

_LORA, _PROMPT_TOKENS = Lora(rank=16, alpha=32), 1024


def score_majority(*, split: str, prepared: Path, predictions: Path, journal: Journal) -> Metrics:
    metrics: Metrics = {}
    for name, (rows, _) in held_out(prepared, split, None).items():
        commoner = int(fmean(row.label for row in _training(prepared, name)) > 0.5)
        metrics |= write_guesses(predictions, name, rows, [commoner] * len(rows))
    return metrics


def score_prompted(
    *,
    llm: Llm,
    scoring: Evaluation,
    datasets: Sequence[str],
    shots: int,
    access: Access,
    replies: Path,
    prepared: Path,
    predictions: Path,
    journal: Journal,
) -> Metrics:
    """With no shots, the model is asked to reason first. Shots come from the dataset's own training rows."""
    scored = {name: rows for name, (rows, _) in held_out(prepared, scoring.split, scoring.max_rows, datasets).items()}
    requests = []
    for name, rows in scored.items():
        examples = [row for _, row in balanced({name: _training(prepared, name)}, (), seed=0)[:shots]]
        instruction = baseline.with_examples(examples) if shots else baseline.STEP_BY_STEP
        requests += [Request(llm, instruction, baseline.question(row), 5 if shots else 150) for row in rows]

    def job(request: Request, funnel: Funnel) -> Job[int | None]:
        (reply,) = yield [request]
        return read(reply, baseline.parse_answer, funnel, "replies")

    funnel: Funnel = Counter()
    metrics: Metrics = {}
    with open_asker(access, replies) as asker:
        guesses = asker.run(Work(f"{llm.model}, {shots}-shot", requests, job, lambda request: [request], [llm]), funnel)
        for name, rows in scored.items():
            metrics |= write_guesses(predictions, name, rows, [next(guesses) for _ in rows])
    return metrics | funnel


def score_fine_tuned(
    *,
    llm: Llm,
    settings: FineTuning,
    scoring: Evaluation,
    datasets: Sequence[str],
    seed: int,
    prepared: Path,
    predictions: Path,
    journal: Journal,
) -> Metrics:
    """One LoRA adapter, on the labels of all the datasets."""
    base = Base(name=llm.model, revision=None, precision="auto")
    model, tokenizer = with_new_adapter(load_base(base), _LORA, seed), load_tokenizer(base)
    before, after = chat_frame(tokenizer)

    def prompts(rows: Sequence[Example]) -> list[list[int]]:
        asked = encode(tokenizer, [f"{baseline.DIRECT}\n\n{baseline.question(row)}" for row in rows])
        return [before + ids[-_PROMPT_TOKENS:] + after for ids in asked]

    count = settings.steps * settings.batch_size
    known = balanced({name: _training(prepared, name) for name in datasets}, (), seed)[:count]
    rows = draw([row for _, row in known], count, random.Random(seed))
    answers = [[*ids, tokenizer.eos_token_id] for ids in encode(tokenizer, [baseline.answer(n) for n in (0, 1)])]
    lessons = [
        [Lesson.of(prompt, answers[row.label], [1.0] * len(answers[row.label]))]
        for row, prompt in zip(rows, prompts(rows), strict=True)
    ]
    schedule: dict[str, Any] = {"warmup_steps": settings.steps // 20, "checkpoint_steps": 100}
    metrics = fine_tune(model, lessons, Supervised(**settings.model_dump(), **schedule), base.precision, seed, journal)
    how = Sampling(1, 2 * len(answers[1]), 0, end_tokens(model, tokenizer), scoring.batch_size)
    for name, (rows, _) in held_out(prepared, scoring.split, scoring.max_rows, datasets).items():
        texts = [tokenizer.decode(own.tokens, skip_special_tokens=True) for (own,) in sample(model, prompts(rows), how)]
        metrics |= write_guesses(predictions, name, rows, [baseline.parse_answer(text) for text in texts])
    return metrics


def _training(prepared: Path, dataset: str) -> list[Example]:
    return read_examples(prepared / dataset / "train.jsonl")
