"""The detector's model card."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from deadpan.detector.model import Detector
from deadpan.display import interval, percent
from deadpan.folder import card
from deadpan.records import write_json

SOURCES = "sources.json"  # an adapted model inherits its data's credit and terms from here
OWN_SOURCE = {"credit": "Your own labels.", "terms": "Your terms apply."}
_REWRITTEN = " With rewrites that are model-written and, unless reviewed, model-labelled."


def write_card(
    folder: Path, detector: Detector, sources: Mapping[str, Any], results: Mapping[str, Any], split: str
) -> None:
    lines = [
        card(detector.manifest),
        "## Training data\n",
        *(
            f"- `{name}`: {source['credit']} {source['terms']}{_REWRITTEN * source.get('rewritten', False)}"
            for name, source in sources.items()
        ),
        f"\n## Scores on {split} splits, in %\n",
        f"One threshold, {detector.threshold}, serves all data.{_fall(detector, results)} `deadpan train` adapts the "
        "model to text of a new kind.\n",
        "| Dataset | In training | n | Macro-F1 (95% interval) | Majority class | Calibration error |",
        "|---|---|---|---|---|---|",
        *(
            f"| {name} | {'yes' if name in detector.manifest.datasets else 'no'} | {at['n']} "
            f"| {interval(at['macro_f1'])} | {percent(at['majority']['macro_f1'])} "
            f"| {percent(at['calibration_error'])} |"
            for name, at in results.items()
        ),
    ]
    write_json(
        folder / SOURCES,
        {name: {key: at[key] for key in ("credit", "terms", "rewritten") if key in at} for name, at in sources.items()},
    )
    (folder / "README.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _fall(detector: Detector, results: Mapping[str, Any]) -> str:
    scores = {name: at["macro_f1"]["value"] for name, at in results.items() if name != "starter"}
    seen, unseen = ([name for name in scores if (name in detector.manifest.datasets) == kind] for kind in (True, False))
    if not seen or not unseen:
        return ""
    inside, outside = (percent(fmean(scores[name] for name in names)) for names in (seen, unseen))
    return f" Mean macro-F1 is {inside} on the real datasets in training, and {outside} on those left out."
