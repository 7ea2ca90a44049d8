"""From what a user calls a model to the model itself."""

from __future__ import annotations

import os
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.folder import read_manifest
from deadpan.prediction import Model

DETECTOR, REASONER = Path("models/detector"), Path("models/reasoner")


def find_model(model: str | os.PathLike[str] | None) -> Path:
    default = REASONER if REASONER.is_dir() and not DETECTOR.is_dir() else DETECTOR
    folder = default if model is None else Path(model)
    if not folder.is_dir():
        raise DeadpanError(
            f"There is no model at {folder}. Train one with `deadpan run`, or name a folder with --model."
        )
    return folder


def open_model(model: str | os.PathLike[str] | None) -> Model:
    folder = find_model(model)
    manifest = read_manifest(folder)
    if manifest.kind == "detector":
        from deadpan.detector.model import Detector

        return Detector(folder, manifest)
    if manifest.kind == "reasoner":
        from deadpan.policy.reasoner import Reasoner

        return Reasoner(folder, manifest=manifest)
    raise DeadpanError(f"{folder} is a reward model, which compares reasonings. Predict with {DETECTOR} or {REASONER}.")
