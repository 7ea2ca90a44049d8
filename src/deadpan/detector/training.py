"""Train one encoder jointly on several datasets, export it, and calibrate it on their dev splits."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, Trainer

from deadpan.data.benchmarks import READERS
from deadpan.data.own import text_hash, write_seen
from deadpan.detector.calibration import Sample, calibrate
from deadpan.detector.card import OWN_SOURCE, write_card
from deadpan.detector.encoding import Encoder, Inference
from deadpan.detector.export import export
from deadpan.detector.lessons import Lesson, batches, mixture, passages, with_twins
from deadpan.detector.model import GRAPH, Detector
from deadpan.detector.network import UNKNOWN, Network, known_loss
from deadpan.detector.scoring import score_rows
from deadpan.errors import DeadpanError
from deadpan.folder import WEIGHTS, pinned, write_manifest
from deadpan.hub import locate
from deadpan.llm.training import encoder_arguments, run_trainer
from deadpan.records import Example, Journal, Metrics, read_examples, read_json

if TYPE_CHECKING:
    from deadpan.config.fields import Base
    from deadpan.config.params import DetectorTraining, Optimiser


def train_detector(
    *,
    base: Base,
    settings: DetectorTraining,
    seed: int,
    prepared: Path,
    audit: Path,
    dialogues: Path,
    out: Path,
    journal: Journal,
) -> Metrics:
    sources = read_json(audit)
    passes = {name: settings.epochs * share for name, share in settings.datasets.items() if name in sources}
    passes = passes or {"starter": settings.epochs}  # the benchmarks were unreachable
    train = {name: with_twins(read_examples(prepared / name / "train.jsonl")) for name in passes}
    dev = {name: read_examples(prepared / name / "dev.jsonl") for name in sources}
    for row in read_examples(dialogues):
        name = row.annotations["dataset"]
        if name not in dev and name not in train:  # a user's file of sarcastic examples
            train[name], passes[name], sources[name] = [], settings.epochs, OWN_SOURCE
        if name in train:
            train[name].append(row)
            sources[name] = sources[name] | {"rewritten": True}
    trained, rng = list(passes), random.Random(seed)
    if extra := passages(train.get("starter", []), round(settings.epochs * settings.passages), rng):
        train["passages"], passes["passages"] = extra, 1

    folder = locate(base.name, base.revision)
    torch.manual_seed(seed)
    network, tokenizer = Network(folder, settings.layers, settings.dropout), AutoTokenizer.from_pretrained(folder)
    room = network.body.config.max_position_embeddings - network.first_position - 3
    if settings.window_tokens + settings.context_tokens > room:
        raise DeadpanError(f"This base reads {room} tokens. Lower detector.training.window_tokens or context_tokens.")
    tokenizer.save_pretrained(out / WEIGHTS)
    inference = Inference(
        window_tokens=settings.window_tokens,
        context_tokens=settings.context_tokens,
        first_id=tokenizer.cls_token_id,
        separator_id=tokenizer.sep_token_id,
    )
    encode = Encoder(out / WEIGHTS / "tokenizer.json", inference)
    metrics = fit(
        network, batches(mixture(train, passes, rng), encode, settings.batch_size), settings, base, seed, journal
    )

    real = [name for name in trained if name != "starter" and name in dev] or ["starter"]
    detector = save_detector(out, network, inference, pinned(base), trained, [dev[name] for name in real])
    results = {name: score_rows(detector, rows)[1] for name, rows in dev.items()}
    write_card(out, detector, {name: sources[name] for name in trained}, results, "dev")
    own = [row for name in trained if name not in READERS for row in train[name] + dev.get(name, [])]
    write_seen(out, (text_hash(row.text) for row in own))
    return metrics | {f"dev/{name}/macro_f1": result["macro_f1"]["value"] for name, result in results.items()}


def fit(
    network: Network, lessons: list[list[Lesson]], settings: Optimiser, base: Base, seed: int, journal: Journal
) -> Metrics:
    arguments = encoder_arguments(settings, len(lessons), base.precision, seed, journal)
    history = run_trainer(_Trainer(network, arguments, _collate, lessons), journal)
    return {"steps": len(lessons), "final_loss": fmean(entry["loss"] for entry in history[-5:])}


def save_detector(
    out: Path,
    network: Network,
    inference: Inference,
    base: Base,
    datasets: Sequence[str],
    dev: Sequence[Sequence[Example]],
) -> Detector:
    """Write all but the tokenizer and the card. Calibration uses the exported graph, which is what users run."""
    network.save(out / WEIGHTS)
    export(network, out / WEIGHTS / GRAPH)

    def opened(inference: Inference) -> Detector:
        fields: Mapping[str, Any] = {"base": base, "datasets": datasets, "inference": inference}
        return Detector(out, write_manifest(out, kind="detector", weights="full", **fields))

    raw, samples = opened(inference), []
    for rows in dev:
        readings = raw.read([(row.text, row.context) for row in rows])
        scored = [
            (max(r.logit for r in own), len(own), row.label) for row, own in zip(rows, readings, strict=True) if own
        ]
        samples.append(Sample(*map(np.array, zip(*scored, strict=True))))
    calibration = calibrate(samples, inference.calibration.window_penalty or None)
    return opened(inference.model_copy(update={"calibration": calibration}))


def _collate(batch: list[list[Lesson]]) -> dict[str, Tensor]:
    (lessons,) = batch

    def padded(name: str, filler: float) -> Tensor:
        return pad_sequence([torch.tensor(getattr(lesson, name)) for lesson in lessons], True, filler)

    ids_BT = padded("ids", -1)
    return {
        "ids": ids_BT.clamp(min=0),
        "real": ids_BT >= 0,
        "types": padded("types", 0),
        "targets": padded("targets", UNKNOWN),
        "span": padded("span", UNKNOWN),
    }


class _Trainer(Trainer):
    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Tensor:
        logits_BC, span_BT = model(inputs["ids"], inputs["types"], inputs["real"])
        targets_BC = inputs["targets"]
        sarcasm, devices = (known_loss(logits_BC[:, part], targets_BC[:, part]) for part in (slice(1), slice(1, None)))
        return sarcasm + devices + known_loss(span_BT, inputs["span"])
