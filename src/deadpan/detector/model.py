"""Prediction with the detector, in ONNX Runtime. It needs neither PyTorch nor the base model."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import onnxruntime

from deadpan.detector.encoding import Encoder, Inference, Window
from deadpan.folder import WEIGHTS, Manifest
from deadpan.prediction import Prediction, tidy_inputs
from deadpan.preprocessing import original_span

GRAPH = "model.onnx"
MAX_CHARACTERS = 100_000
_BATCH_TOKENS = 768  # activations of this many tokens stay in a core's cache
_CHUNK_TEXTS = 2048


@dataclass(frozen=True, slots=True)
class Reading:
    """The encoder's raw output for one window."""

    window: Window
    logit: float
    devices_D: np.ndarray
    span_T: np.ndarray  # one logit for each of the window's text tokens


class Detector:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest = manifest
        self.name = f"detector-{manifest.version}"
        self.inference = Inference.model_validate(manifest.inference)
        self.encode = Encoder(folder / WEIGHTS / "tokenizer.json", self.inference)
        # A batch on each core beats several cores on each batch, whose matrices are small.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / WEIGHTS / GRAPH, options, ["CPUExecutionProvider"])
        self.cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.pool = ThreadPoolExecutor(self.cores)

    @property
    def threshold(self) -> float:
        return self.inference.calibration.threshold

    def predict(
        self, texts: Sequence[str], contexts: Sequence[Sequence[str]] | None = None, threshold: float | None = None
    ) -> list[Prediction]:
        """One prediction for each text. `contexts` holds each text's earlier turns, oldest first."""
        cut = self.threshold if threshold is None else threshold
        inputs, originals = tidy_inputs(texts, contexts, cut), list(texts)
        predictions = []
        for start in range(0, len(inputs), _CHUNK_TEXTS):
            chunk = inputs[start : start + _CHUNK_TEXTS]
            readings = self.read([("", []) if len(text) > MAX_CHARACTERS else (text, turns) for text, turns in chunk])
            for original, (text, _), windows in zip(
                originals[start : start + len(chunk)], chunk, readings, strict=True
            ):
                if windows:
                    predictions.append(self._conclude(original, text, windows, cut))
                else:
                    predictions.append(
                        Prediction("too_long" if len(text) > MAX_CHARACTERS else "empty", model=self.name)
                    )
        return predictions

    def read(self, inputs: Sequence[tuple[str, Sequence[str]]]) -> list[list[Reading]]:
        """The output for each window of each preprocessed text."""
        by_text = self.encode(inputs)
        windows = sorted(chain.from_iterable(by_text), key=lambda window: len(window.ids))
        readings = chain.from_iterable(self.pool.map(self._run, _batches(windows, self.cores)))
        found = {id(reading.window): reading for reading in readings}
        return [[found[id(window)] for window in own] for own in by_text]

    def _run(self, batch: list[Window]) -> list[Reading]:
        # The linear layers get the tokens end to end, with no padding; only attention sees a grid.
        length_B = np.array([len(window.ids) for window in batch])
        first_B = length_B.cumsum() - length_B
        real_BT = np.arange(length_B.max()) < length_B[:, None]
        cell_N = np.flatnonzero(real_BT)
        row_N, position_N = np.divmod(cell_N, real_BT.shape[1])
        types_N = np.fromiter(chain.from_iterable(window.types for window in batch), np.int64)
        in_text_BN = (row_N == np.arange(len(batch))[:, None]) & (types_N == 0)
        logits_BC, span_N1 = self.session.run(
            None,
            {
                "ids": np.fromiter(chain.from_iterable(window.ids for window in batch), np.int64),
                "types": types_N,
                "positions": position_N,
                "grid": (first_B[:, None] + np.arange(real_BT.shape[1])) * real_BT,
                "cells": cell_N,
                "lengths": length_B.astype(np.int32),
                "shares": (in_text_BN / in_text_BN.sum(1, keepdims=True)).astype(np.float32),
            },
        )
        if not np.isfinite(logits_BC).all():
            raise FloatingPointError("The detector gave a score that is not a number")
        return [
            Reading(window, float(logits_C[0]), logits_C[1:], span_N1[first + window.lead : first + length - 1, 0])
            for window, logits_C, first, length in zip(batch, logits_BC, first_B, length_B, strict=True)
        ]

    def _conclude(self, original: str, text: str, windows: list[Reading], cut: float) -> Prediction:
        at, best = self.inference.calibration, max(windows, key=lambda reading: reading.logit)
        logit = at.scale * (best.logit - at.window_penalty * math.log(len(windows))) + at.shift
        probability = (1 + math.tanh(logit / 2)) / 2
        if probability <= cut:
            return Prediction("ok", False, probability, model=self.name)
        ranked = np.argsort(-best.devices_D)[: max(1, int((best.devices_D > 0).sum()))]
        devices = [self.inference.devices[index] for index in ranked]
        evidence = original_span(original, text, *_words_of(text, best))
        return Prediction("ok", True, probability, evidence=evidence, devices=devices, model=self.name)


def best_run(scores: Sequence[float]) -> tuple[int, int]:
    """The non-empty slice with the greatest sum."""
    best, found, total, start = -math.inf, (0, 1), 0.0, 0
    for index, score in enumerate(scores):
        if total <= 0:
            total, start = 0.0, index
        total += score
        if total > best:
            best, found = total, (start, index + 1)
    return found


def _words_of(text: str, reading: Reading) -> tuple[int, int]:
    first, last = best_run(reading.span_T.tolist())
    offsets = reading.window.text.offsets
    start, end = offsets[reading.window.start + first][0], offsets[reading.window.start + last - 1][1]
    while start and text[start - 1 : start + 1].isalnum():
        start -= 1
    while end < len(text) and text[end - 1 : end + 1].isalnum():
        end += 1
    return start, end


def _batches(windows: list[Window], cores: int) -> Iterator[list[Window]]:
    total = sum(len(window.ids) for window in windows)
    size = total / (cores * math.ceil(total / cores / _BATCH_TOKENS)) if total else 0  # every core gets a like share
    batch: list[Window] = []
    tokens = 0.0
    for window in windows:
        batch.append(window)
        if (tokens := tokens + len(window.ids)) >= size:
            yield batch
            batch, tokens = [], tokens - size
    if batch:
        yield batch
