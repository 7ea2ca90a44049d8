"""Open a model folder as the kind of model that it holds."""

from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.folder import read_manifest
from deadpan.prediction import Model

_PROBES = ["Oh good, the printer is jammed again.", "The meeting starts at ten.", "I love waiting in the rain."]


def open_folder(folder: Path) -> Model:
    manifest = read_manifest(folder)
    if manifest.kind == "detector":
        from deadpan.detector.model import Detector

        return Detector(folder, manifest)
    if manifest.kind == "reasoner":
        from deadpan.policy.reasoner import Reasoner

        return Reasoner(folder, manifest=manifest)
    raise DeadpanError(f"{folder} is a reward model, which compares reasonings. Predict with a detector or a reasoner.")


def open_probed(folder: Path) -> Model:
    """A model that has loaded and given a verdict, so that others can be made to rely on it."""
    try:
        model = open_folder(folder)
        answers = model.predict(_PROBES)
    except Exception as error:  # broken weights fail in many ways, and each means the same
        raise DeadpanError(f"The model does not load or predict: {error}") from None
    if not any(answer.status == "ok" for answer in answers):
        raise DeadpanError("The model gave no verdict on any of three plain sentences.")
    return model
