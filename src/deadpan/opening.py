"""From what a user calls a model to the model itself."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.errors import DeadpanError
from deadpan.folder import read_manifest

if TYPE_CHECKING:
    from deadpan.policy.reasoner import Reasoner

DEFAULT = Path("models/reasoner")


def open_model(model: str | os.PathLike[str] | None) -> Reasoner:
    folder = DEFAULT if model is None else Path(model)
    if not folder.is_dir():
        raise DeadpanError(
            f"There is no model at {folder}. Train one with `deadpan run`, or name a folder with --model."
        )
    if read_manifest(folder).kind != "reasoner":
        raise DeadpanError(f"{folder} is a reward model, which compares reasonings. Predict with {DEFAULT}.")
    from deadpan.policy.reasoner import Reasoner

    return Reasoner(folder)
