"""The plots of the experiments and the ablation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

_BLUE, _ORANGE = "#0072B2", "#D55E00"


def plot_lengths(lengths: Sequence[Sequence[int]], path: Path) -> None:
    """RedSD's Figure 3, from the word counts of the counterfactuals and of the sarcastic dialogues."""
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for own, name, colour in zip(lengths, ("counterfactual", "sarcastic"), (_BLUE, _ORANGE), strict=True):
        label = f"{name} (n = {len(own):,})"
        axes.hist([min(words, 120) for words in own], range(0, 126, 5), histtype="step", color=colour, label=label)
    axes.set(xlabel="words in the dialogue (the last bar is 120 or more)", ylabel="dialogues")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def plot_ablation(accuracy: Mapping[str, Mapping[str, Mapping[int, float]]], path: Path) -> None:
    """A dot for each seed, joined across the arms, and a bar at each arm's mean."""
    figure = Figure(figsize=(5.5 * max(1, len(accuracy)), 4), layout="constrained")
    for number, (dataset, arms) in enumerate(accuracy.items(), 1):
        axes = figure.add_subplot(1, len(accuracy), number)
        for seed in sorted({seed for own in arms.values() for seed in own}):
            points = [100 * own.get(seed, float("nan")) for own in arms.values()]
            axes.plot(points, "o-", color=_BLUE, alpha=0.4, linewidth=0.6, markersize=4)
        axes.plot([100 * fmean(own.values()) for own in arms.values()], "_", color=_ORANGE, markersize=28, mew=2.5)
        axes.set_xticks(range(len(arms)), [arm.replace("_", "\n") for arm in arms])
        axes.set(title=dataset, ylabel="accuracy of each seed, and the mean, %", xmargin=0.12)
    figure.savefig(path, dpi=110)
