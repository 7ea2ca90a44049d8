"""From what a user calls a model to the model itself."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.folder import read_manifest
from deadpan.kinds import open_folder
from deadpan.prediction import Model

DETECTOR, REASONER = Path("models/detector"), Path("models/reasoner")
REGISTERED = "models:/"


def find_model(model: str | os.PathLike[str] | None) -> Path:
    if isinstance(model, str) and model.startswith(REGISTERED):
        from deadpan.operation.registry import Registry

        registry = Registry(Path.cwd())
        return registry.folder(registry.resolve(model))
    default = REASONER if REASONER.is_dir() and not DETECTOR.is_dir() else DETECTOR
    folder = default if model is None else Path(model)
    if not folder.is_dir():
        raise DeadpanError(
            f"There is no model at {folder}. Train one with `deadpan run`, or name a folder with --model."
        )
    return folder


def open_model(model: str | os.PathLike[str] | None) -> Model:
    return open_folder(find_model(model))


@contextmanager
def open_served(model: str | os.PathLike[str] | None) -> Iterator[Model]:
    """A reasoner in a vLLM server, which ends with the block."""
    from deadpan.llm.vllm import Launch, folder_server
    from deadpan.policy.reasoner import Reasoner

    folder = find_model(model or REASONER)
    if (manifest := read_manifest(folder)).kind != "reasoner" or not shutil.which("vllm"):
        raise DeadpanError("--vllm needs a reasoner as the model, and the `vllm` command of deadpan[vllm].")
    log = Path(tempfile.mkdtemp(prefix="deadpan-"), "vllm.log")
    with folder_server({"reasoner": folder}, Launch(None, log)) as url:
        yield Reasoner(folder, 256, manifest, url)
