"""95% intervals, as `{value, low, high}`."""

import numpy as np

RESAMPLES = 2000

Interval = dict[str, float]


def percentile_interval(value: float, resampled: np.ndarray) -> Interval:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return {"value": float(value), "low": float(low), "high": float(high)}


def mean_interval(shares: np.ndarray) -> Interval:
    """A bootstrap interval for the mean of values between 0 and 1."""
    mean = float(shares.mean())
    if mean in (0, 1):  # every resample is the same, which would claim certainty: give the exact binomial bound
        reach = 1 - 0.025 ** (1 / len(shares))
        return {"value": mean, "low": max(0.0, mean - reach), "high": min(1.0, mean + reach)}
    rng = np.random.default_rng(0)
    return percentile_interval(mean, np.array([rng.choice(shares, len(shares)).mean() for _ in range(RESAMPLES)]))
