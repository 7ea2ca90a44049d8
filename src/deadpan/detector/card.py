"""The detector's model card."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deadpan.detector.model import Detector
from deadpan.display import interval, percent
from deadpan.folder import card
from deadpan.records import write_json

SOURCES = "sources.json"  # an adapted model inherits its data's credit and terms from here


def write_card(
    folder: Path, detector: Detector, sources: Mapping[str, Any], results: Mapping[str, Any], split: str
) -> None:
    lines = [
        card(detector.manifest),
        "## Training data\n",
        *(f"- `{name}`: {source['credit']} {source['terms']}" for name, source in sources.items()),
        f"\n## Scores on {split} splits, in %\n",
        f"One threshold, {detector.threshold}, serves all data. Text of a kind that was not in training scores "
        "lower; `deadpan train` adapts the model to it.\n",
        "| Dataset | In training | n | Macro-F1 (95% interval) | Majority class | Calibration error |",
        "|---|---|---|---|---|---|",
        *(
            f"| {name} | {'yes' if name in detector.manifest.datasets else 'no'} | {at['n']} "
            f"| {interval(at['macro_f1'])} | {percent(at['majority']['macro_f1'])} "
            f"| {percent(at['calibration_error'])} |"
            for name, at in results.items()
        ),
    ]
    write_json(folder / SOURCES, {name: {key: at[key] for key in ("credit", "terms")} for name, at in sources.items()})
    (folder / "README.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
