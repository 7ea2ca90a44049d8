"""Fit the probability scale, the one threshold and the penalty for long texts on dev. Each dataset counts equally."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from deadpan.detector.encoding import Calibration
from deadpan.metrics import scores

_WINDOWS = 8  # the length at which long texts are made to raise as many false alarms as short ones
_SOFTNESS = 0.25  # in logits: rows near a threshold count in part, so that a few cannot drag it about


class Sample(NamedTuple):
    """For each dev row of one dataset: its best window's raw logit, its number of windows, and its label."""

    logits: np.ndarray
    windows: np.ndarray
    labels: np.ndarray


def calibrate(datasets: Sequence[Sample], window_penalty: float | None = None) -> Calibration:
    """A small dev set cannot show how high plain texts reach, so adapting passes the penalty that it has."""
    if window_penalty is None:
        # The best of n independent windows passes a level as often as one window passes the threshold.
        first = calibrate(datasets, 0.0)
        plain = np.concatenate([sample.logits[sample.labels == 0] for sample in datasets])
        below = min(float(np.mean(expit(first.scale * plain + first.shift) <= first.threshold)), 0.95)
        raised = np.quantile(plain, below ** (1 / _WINDOWS)) - np.quantile(plain, below)
        window_penalty = float(raised / np.log(_WINDOWS))
    scored = [(own.logits - window_penalty * np.log(own.windows), own.labels) for own in datasets]
    logits, labels = (np.concatenate(parts) for parts in zip(*scored, strict=True))
    weights = np.concatenate([np.full(len(own), len(logits) / len(scored) / len(own)) for own, _ in scored])

    def loss(line: np.ndarray) -> float:
        scaled = line[0] * logits + line[1]
        # The pull towards the raw scale matters only for a small dev set, which it keeps from claiming certainty.
        return float(weights @ (np.logaddexp(0, scaled) - labels * scaled) + (line[0] - 1) ** 2 + line[1] ** 2)

    scale, shift = map(float, minimize(loss, [1, 0], bounds=[(0.05, None), (None, None)]).x)
    cut_C = np.linspace(-3, 3, 121)
    quality_C = sum(_soft_macro_f1(scale * own + shift, truth, cut_C) for own, truth in scored)
    threshold = round(float(expit(cut_C[np.argmax(quality_C)])), 2)
    return Calibration(scale=scale, shift=shift, threshold=threshold, window_penalty=window_penalty)


def _soft_macro_f1(logits_N: np.ndarray, labels_N: np.ndarray, cut_C: np.ndarray) -> np.ndarray:
    flagged_CN = expit((logits_N - cut_C[:, None]) / _SOFTNESS)
    guess_CN2, truth_N2 = np.stack([1 - flagged_CN, flagged_CN], -1), np.eye(2)[labels_N]
    return scores(np.einsum("nt,cng->ctg", truth_N2, guess_CN2))["macro_f1"]
