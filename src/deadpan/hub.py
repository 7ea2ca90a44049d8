"""Find a base model's files: in a folder, or at one revision on the Hugging Face Hub."""

from functools import cache
from pathlib import Path

from deadpan.digests import digest
from deadpan.errors import DeadpanError
from deadpan.records import read_json

_FILES = ["*.json", "model*.safetensors", "*.txt", "*.jinja", "tokenizer.model"]


def locate(name: str, revision: str | None) -> Path:
    """The folder that holds the model, downloaded if need be. A snapshot's folder is named after its commit."""
    if not Path(name).is_dir():
        return _snapshot(name, revision)
    if not _complete(Path(name)):
        raise DeadpanError(f"The model folder {name} lacks config.json or its safetensors weights.")
    return Path(name).resolve()


def pin(name: str, revision: str | None) -> tuple[str, str | None]:
    """A name and revision that find the same files later, from any directory."""
    folder = locate(name, revision)
    return (str(folder), None) if Path(name).is_dir() else (name, folder.name)


def identify(name: str, revision: str | None) -> str:
    """What changes whenever the model's files do."""
    folder = locate(name, revision)
    return digest(folder) if Path(name).is_dir() else folder.name


@cache
def _snapshot(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    cause = "it has no safetensors weights"
    # The local cache comes first, so that a branch which moves upstream does not retrain a workspace.
    for offline in (True, False):
        try:
            found = snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=offline)
        except (OSError, ValueError) as error:
            cause = " ".join(str(error).split())[:200]
            continue
        if _complete(Path(found)):
            return Path(found)
    raise DeadpanError(
        f"The model {name} (revision {revision or 'main'}) is not a folder and could not be downloaded from the "
        f"Hugging Face Hub: {cause}. Check its name and revision, the connection, and HF_TOKEN for a gated model."
    )


def _complete(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = set(read_json(index)["weight_map"].values()) if index.exists() else {"model.safetensors"}
    return all((folder / file).exists() for file in ("config.json", *weights))
