"""A model folder: `deadpan.json`, a model card, and the trained weights. It can be moved anywhere."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from deadpan.config.fields import Base
from deadpan.errors import DeadpanError
from deadpan.hub import pin
from deadpan.records import write_json

FORMAT = 1
MANIFEST = "deadpan.json"
WEIGHTS = "weights"

Kind = Literal["detector", "reasoner", "reward_model"]
Weights = Literal["adapter", "full", "base"]


class Manifest(BaseModel):
    format: int
    kind: Kind
    version: str  # a digest of the weights
    base: Base
    weights: Weights
    datasets: list[str]
    demonstration: bool  # trained on no real text
    research_only: bool  # trained on data whose terms allow academic use only
    inference: dict[str, Any]  # the kind's own settings: preprocessing, prompt, limits, threshold


def save_model(
    folder: Path, model: Any, *, kind: Kind, base: Base, datasets: Sequence[str], inference: Any = None
) -> None:
    """Save an adapter, a fully tuned model or, for None, a reference to the untouched base."""
    weights: Weights = "base"
    if hasattr(model, "peft_config"):
        weights = "adapter"
        _save_adapter(model, folder / WEIGHTS)
    elif model is not None:
        weights = "full"
        model.save_pretrained(folder / WEIGHTS)
    manifest = write_manifest(
        folder, kind=kind, base=pinned(base), weights=weights, datasets=datasets, inference=inference
    )
    (folder / "README.md").write_text(card(manifest), encoding="utf-8")


def pinned(base: Base) -> Base:
    name, revision = pin(base.name, base.revision)
    return Base(name=name, revision=revision, precision=base.precision)


def write_manifest(
    folder: Path, *, kind: Kind, base: Base, weights: Weights, datasets: Sequence[str], inference: Any
) -> Manifest:
    """Describe the weights that are in the folder now."""
    manifest = Manifest(
        format=FORMAT,
        kind=kind,
        version=_digest(folder / WEIGHTS),
        base=base,
        weights=weights,
        datasets=sorted(datasets),
        demonstration=set(datasets) <= {"starter"},
        research_only="semeval" in datasets,
        inference=inference.model_dump(mode="json") if inference else {},
    )
    write_json(folder / MANIFEST, manifest.model_dump())
    return manifest


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise DeadpanError(f"{folder} is not a model folder (it has no {MANIFEST}). `deadpan run` trains one.")
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise DeadpanError(f"{folder} has format {fields['format']}, from a later release. Upgrade deadpan.")
        manifest = Manifest.model_validate(fields)
    except ValueError, KeyError, TypeError, ValidationError:
        raise DeadpanError(f"{folder / MANIFEST} is damaged. Copy the folder again, or run `deadpan run`.") from None
    if _digest(folder / WEIGHTS) != manifest.version:
        raise DeadpanError(f"{folder / WEIGHTS} is missing or damaged. Copy the folder again, or run `deadpan run`.")
    return manifest


def _save_adapter(model: Any, folder: Path) -> None:
    model.save_pretrained(folder, selected_adapters=["default"])
    (folder / "README.md").unlink(missing_ok=True)
    # PEFT writes a set in hash order and this machine's path to the base; equal runs should give equal bytes.
    config = json.loads((folder / "adapter_config.json").read_bytes())
    config |= {"target_modules": sorted(config["target_modules"]), "base_model_name_or_path": None}
    write_json(folder / "adapter_config.json", config)


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.onnx"), *folder.glob("tokenizer.json")]):
        with path.open("rb") as weights:
            digest.update(hashlib.file_digest(weights, "sha256").digest())
    return digest.hexdigest()[:12]


def card(manifest: Manifest) -> str:
    purpose = {
        "detector": "Gives the probability that a text is sarcastic, the sarcastic words and their rhetorical devices.",
        "reasoner": "Writes language, context and emotion reasoning about a text, then says whether it is sarcastic.",
        "reward_model": "Compares two reasonings about a text and says which is better.",
    }[manifest.kind]
    lines = [
        f"# deadpan {manifest.kind.replace('_', ' ')}\n\n{purpose}\n",
        f"- Base: `{manifest.base.name}`, revision `{manifest.base.revision or 'none'}`. Its licence applies.",
        f"- Training data: {', '.join(manifest.datasets) or 'none'}. `deadpan data` prints each dataset's terms.",
        "- Test scores: the `reports/` folder of the workspace that trained it.",
        "- Limits: English only. An explanation is a guess too, and may be wrong where the verdict is right.",
    ]
    if manifest.demonstration:
        lines.append(
            "- **Demonstration only**: it saw no real text. The starter corpus is model-written and model-labelled."
        )
    if manifest.research_only:
        lines.append("- **Research only**: SemEval-2018's terms allow academic use only.")
    return "\n".join(lines) + "\n"
