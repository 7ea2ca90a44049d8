"""Gather the three reward models' curves into one file and one plot (Sarcasm-R1, Figure 4)."""

from pathlib import Path

from matplotlib.figure import Figure

from deadpan.records import PAIR_KINDS, Journal, Metrics, read_json, write_json

_TITLES = {"language": "LinGRM (language)", "context": "ConGRM (context)", "emotion": "EmoGRM (emotion)"}
_COLOURS = {"synthesized": "#0072B2", "mismatched": "#D55E00"}


def plot_k_scaling(
    *, language: Path, context: Path, emotion: Path, report: Path, plot: Path, journal: Journal
) -> Metrics:
    results = {"language": read_json(language), "context": read_json(context), "emotion": read_json(emotion)}
    curves = {
        dimension: {kind: {k: point["value"] for k, point in kinds[kind]["accuracy"].items()} for kind in PAIR_KINDS}
        for dimension, kinds in results.items()
    }
    write_json(report, curves)

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for axes, (dimension, kinds) in zip(panels, results.items(), strict=True):
        for kind, result in kinds.items():
            ks = [int(k) for k in result["accuracy"]]
            value, low, high = (
                [100 * at[key] for at in result["accuracy"].values()] for key in ("value", "low", "high")
            )
            colour, sampled = _COLOURS[kind], ", sampled" if result["sampled"] else ""
            axes.plot(ks, value, "o-", color=colour, label=f"{kind} (n = {result['n']} {result['split']}{sampled})")
            used, right = ([at[key] for at in result["adaptive"]] for key in ("votes", "value"))
            axes.plot(used, [100 * at for at in right], "x:", color=colour, label=f"{kind}, stopping early")
            axes.fill_between(ks, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.axhline(100 * result["text_blind"]["value"], color=colour, linestyle="--", label=f"{kind}, text-blind")
        axes.set_xscale("log", base=2)
        axes.set_xticks(ks, [str(k) for k in ks])
        axes.set(title=_TITLES[dimension], xlabel="votes K, or their mean when stopping early")
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("accuracy, % (95% interval)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(plot, dpi=110)
    return {}
