"""Is a challenger better than the champion? Decided on the `select` split, which nothing else uses.

Each test is a paired permutation test of macro-F1: it swaps the two models' answers at random, row by row.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deadpan.evaluation.held_out import answers_by_id, held_out, write_predictions
from deadpan.kinds import open_folder
from deadpan.metrics import scores
from deadpan.records import Journal, Metrics

if TYPE_CHECKING:
    from deadpan.config.operation import Promotion

_SWAPS = 10_000
_BLAME = 0.001  # setting a file aside takes more than holding a model back: among many datasets, one often dips
Paired = Sequence[tuple[int, bool, bool]]  # each row's label, and whether the champion and the challenger are right


def score_select(*, max_rows: int | None, prepared: Path, model: Path, predictions: Path, journal: Journal) -> Metrics:
    opened, scored = open_folder(model), held_out(prepared, "select", max_rows)
    size = 256 if opened.manifest.kind == "reasoner" else 4096
    answer_to = answers_by_id(opened, [row for rows, _ in scored.values() for row in rows], size, journal)
    metrics: Metrics = {}
    for name, (rows, _) in scored.items():
        metrics |= write_predictions(predictions, name, rows, [answer_to[row.id] for row in rows])
    return metrics


def decide(datasets: Mapping[str, Paired], own: Collection[str], settings: Promotion) -> dict[str, Any]:
    """Better means on all rows, or on the user's `own`, which may be few. The two tests share the significance."""
    rng = np.random.default_rng(0)
    found = {name: _gains(rows, rng) for name, rows in datasets.items() if rows}
    each = {name: at | _test([at["n"]], [gain_B]) for name, (at, gain_B) in found.items()}
    families = {"all rows": list(found), "your own rows": [name for name in found if name in own]}
    tests = {
        title: _test([len(datasets[name]) for name in names], [found[name][1] for name in names])
        for title, names in families.items()
        if names
    }
    falls = {
        name: f"Macro-F1 on {name} falls from {at['champion']:.1%} to {at['challenger']:.1%} (p = {at['p_worse']:.2g})."
        for name, at in each.items()
        if at["gain"] < -settings.max_drop and at["p_worse"] < settings.significance
    }
    better = any(test["p_better"] < settings.significance / len(tests) for test in tests.values())
    gains = (f"{100 * at['gain']:+.1f} points on {title} (p = {at['p_better']:.2g})" for title, at in tests.items())
    change = f"Macro-F1 changes by {' and '.join(gains)}{'' if better else ', which is no clear gain'}."
    return {
        "promoted": better and not falls,
        "reason": " ".join(falls.values()) or change,
        "harm": {name: fall for name, fall in falls.items() if each[name]["p_worse"] < _BLAME},
        "tests": tests,
        "datasets": each,
    }


def skill(rows: Paired) -> tuple[float, float]:
    """A 95% interval for the challenger's balanced accuracy, which is 0.5 for any model if the labels are random."""
    rights = [[right for own, _, right in rows if own == label] for label in (0, 1)]
    if not all(rights):
        return 0.0, 1.0
    balanced = sum(sum(own) / len(own) for own in rights) / 2
    reach = 1.96 * sum(1 / len(own) for own in rights) ** 0.5 / 4
    return balanced - reach, balanced + reach


def _gains(rows: Paired, rng: np.random.Generator) -> tuple[dict[str, Any], np.ndarray]:
    """Both models' macro-F1, and the challenger's gain: first as it is, then under each random swap."""
    count_2AB = np.zeros((2, 2, 2), int)
    np.add.at(count_2AB, tuple(np.array(rows, int).T), 1)
    size_2, both_2 = count_2AB.sum((1, 2)), count_2AB[:, 1, 1]
    split_2 = count_2AB[:, 0, 1] + count_2AB[:, 1, 0]
    challenger_B2 = np.vstack([count_2AB[:, 0, 1], rng.binomial(split_2, 0.5, (_SWAPS, 2))])

    def macro_f1(right_B2: np.ndarray) -> np.ndarray:
        return scores(np.where(np.eye(2, dtype=bool), right_B2[..., None], (size_2 - right_B2)[..., None]))["macro_f1"]

    old_B, new_B = macro_f1(both_2 + split_2 - challenger_B2), macro_f1(both_2 + challenger_B2)
    return {"n": len(rows), "champion": float(old_B[0]), "challenger": float(new_B[0])}, new_B - old_B


def _test(sizes: Sequence[int], gains: Sequence[np.ndarray]) -> dict[str, float]:
    gain_B = np.average(gains, axis=0, weights=sizes)
    better, worse = float(np.mean(gain_B >= gain_B[0] - 1e-12)), float(np.mean(gain_B <= gain_B[0] + 1e-12))
    return {"gain": float(gain_B[0]), "p_better": better, "p_worse": worse}
