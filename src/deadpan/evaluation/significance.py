"""Paired tests across seeds. Sarcasm-R1 does not name the test of its Table 4; its figures are a paired t-test's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import optimize, stats

ALPHA, POWER = 0.05, 0.8
_TIE = 1e-12


def compare_seeds(a: Sequence[float], b: Sequence[float]) -> dict[str, Any]:
    """A two-sided test of a - b, seed by seed. `effect_size` is the mean difference over its standard deviation."""
    gaps = np.subtract(a, b)
    mean, spread = float(gaps.mean()), float(gaps.std(ddof=1))
    about = {"seeds": len(gaps), "difference": mean}
    if spread < _TIE:  # t is undefined. If every seed shows one gap, the sign test still applies.
        same = abs(mean) < _TIE
        undefined = dict.fromkeys(("statistic", "effect_size"), 0.0 if same else None)
        unknown = {"low": mean, "high": mean, "spread": 0.0}
        return about | undefined | unknown | {"p_value": 1.0 if same else 2.0 ** (1 - len(gaps))}
    test = stats.ttest_rel(a, b)
    low, high = map(float, test.confidence_interval(1 - ALPHA))
    return about | {
        "statistic": float(test.statistic),
        "effect_size": mean / spread,
        "low": low,
        "high": high,
        "spread": spread,
        "p_value": float(test.pvalue),
    }


def detectable_effect(seeds: int, alpha: float = ALPHA) -> float:
    """The smallest effect size that one test finds four times in five."""
    bar = stats.t.isf(alpha / 2, seeds - 1)
    return float(
        optimize.brentq(lambda size: stats.nct.sf(bar, seeds - 1, size * math.sqrt(seeds)) - POWER, 0, bar + 3)
    )


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values, float)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(value)) for value in adjusted[np.argsort(order)]]


def corrected(tests: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """One family of tests, each with its Holm-corrected p-value and what follows from that."""

    def verdict(test: dict[str, Any], p_value: float) -> str:
        if p_value < ALPHA:
            return f"{test['a' if test['difference'] > 0 else 'b']} is better"
        return "no difference" if test["low"] == test["high"] and test["p_value"] == 1 else "not significant"

    adjusted = holm([test["p_value"] for test in tests])
    return [
        test
        | {"p_holm": p, "verdict": verdict(test, p)}
        | {"detectable": detectable_effect(test["seeds"], ALPHA / len(tests)) * test["spread"] or None}
        for test, p in zip(tests, adjusted, strict=True)
    ]


def compare_arms(
    scores: dict[str, dict[int, float]], pairs: Sequence[tuple[str, str]], **about: str
) -> list[dict[str, Any]]:
    """Each pair of arms, on the seeds that both finished. Fewer than two seeds give no test."""
    tests = []
    for a, b in pairs:
        if len(seeds := sorted(scores.get(a, {}).keys() & scores.get(b, {}).keys())) > 1:
            found = compare_seeds(*([scores[arm][seed] for seed in seeds] for arm in (a, b)))
            tests.append({**about, "a": a, "b": b, **found})
    return tests
