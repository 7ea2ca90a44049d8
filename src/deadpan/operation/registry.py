"""Models in MLflow's registry, under the names `detector` and `reasoner`. The alias `champion` marks the one in use."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from importlib.metadata import version as installed
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from deadpan.digests import digest
from deadpan.errors import DeadpanError
from deadpan.folder import Manifest
from deadpan.kinds import open_probed
from deadpan.pipeline.steps import CHAMPIONS
from deadpan.pipeline.store import place
from deadpan.pipeline.tracking_store import connect, tracking_errors

CHAMPION = "champion"
DIGEST, DECISION, REASON = "deadpan.digest", "deadpan.decision", "deadpan.reason"
REPLACED = "deadpan.replaced"  # the champion before it; every version that was ever promoted has this tag
LAST_FILE = "deadpan.last_inbox_file"
_NAME = re.compile(r"models:/([\w.-]+)(?:@([\w-]+)|/(\d+))")
_FOLDER = "artifacts/folder"
_NEEDS = {
    "detector": ["mlflow", "numpy", "onnxruntime", "pydantic", "tokenizers"],
    "reasoner": ["mlflow", "numpy", "pydantic", "torch", "transformers", "peft", "accelerate"],
}

Version = Any  # MLflow's ModelVersion


class Registry:
    def __init__(self, root: Path) -> None:
        if not os.environ.get("MLFLOW_TRACKING_URI") and not (root / "mlflow/mlflow.db").is_file():
            raise DeadpanError("There is no registry here. Go to a workspace that has run, or set MLFLOW_TRACKING_URI.")
        self.root, self.client = root, connect(root)[0]

    @tracking_errors()
    def versions(self, name: str) -> list[Version]:
        """The newest first."""
        return sorted(self.client.search_model_versions(f"name = '{name}'"), key=lambda own: -int(own.version))

    @tracking_errors()
    def aliases(self, name: str) -> dict[str, str]:
        found = self.client.search_registered_models(f"name = '{name}'")
        return {alias: str(number) for alias, number in found[0].aliases.items()} if found else {}

    @tracking_errors()
    def champion(self, name: str, alias: str = CHAMPION) -> Version | None:
        number = self.aliases(name).get(alias)
        return self.client.get_model_version(name, number) if number else None

    def numbered(self, name: str, number: str | None) -> Version | None:
        return next((own for own in self.versions(name) if str(own.version) == number), None)

    def resolve(self, uri: str) -> Version:
        if not (match := _NAME.fullmatch(uri)):
            raise DeadpanError(f"{uri} is not a registry name such as models:/detector@champion or models:/detector/3.")
        name, alias, number = match.groups()
        if found := self.champion(name, alias) if alias else self.numbered(name, number):
            return found
        raise DeadpanError(f"The registry has no {uri}. `deadpan status` shows what it has; `deadpan run` registers.")

    @tracking_errors()
    def folder(self, version: Version) -> Path:
        """The model folder: in place if the artifacts are local files, and otherwise a cached download."""
        from mlflow.artifacts import download_artifacts

        source = f"{version.source}/{_FOLDER}"
        if urlsplit(source).scheme in ("", "file"):
            return Path(url2pathname(urlsplit(source).path))
        cached = downloads() / re.sub(r"\W", "", f"{version.run_id}{version.tags.get(DIGEST, version.version)}")
        if not cached.exists():
            cached.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                try:
                    Path(download_artifacts(source, dst_path=scratch)).rename(cached)
                except OSError:
                    if not cached.exists():  # unless another process was quicker
                        raise
        os.utime(cached)
        return cached

    @tracking_errors()
    def register(self, folder: Path, manifest: Manifest, run: str, tags: Mapping[str, str]) -> Version:
        from mlflow.pyfunc import save_model

        package = Path(__file__).parents[1]
        with tempfile.TemporaryDirectory() as scratch:
            # deadpan is on no package index, so the model carries its code.
            unneeded = shutil.ignore_patterns("__pycache__", "*.jsonl", "workspace")
            save_model(
                Path(scratch, "model"),
                python_model=str(package / "operation/pyfunc_model.py"),
                artifacts={"folder": str(shutil.copytree(folder, Path(scratch, "folder")))},
                code_paths=[str(shutil.copytree(package, Path(scratch, "deadpan"), ignore=unneeded))],
                pip_requirements=[f"{name}=={installed(name).partition('+')[0]}" for name in _NEEDS[manifest.kind]],
                signature=False,
            )
            self.client.log_artifacts(run, str(Path(scratch, "model")), "model")
        if not self.client.search_registered_models(f"name = '{manifest.kind}'"):
            self.client.create_registered_model(manifest.kind)
        source = f"{self.client.get_run(run).info.artifact_uri}/model"
        return self.client.create_model_version(manifest.kind, source, run, tags={**tags, DIGEST: digest(folder)})

    @tracking_errors()
    def tag(self, version: Version, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(version.name, version.version, key, value)

    @tracking_errors()
    def crown(self, version: Version) -> None:
        self.client.set_registered_model_alias(version.name, CHAMPION, version.version)

    def copy_champion(self, name: str) -> None:
        copy, champion = self.root / CHAMPIONS / name, self.champion(name)
        if champion and (self.root / "params.yaml").exists() and DIGEST in champion.tags:
            place(self.folder(champion), champion.tags[DIGEST], copy)

    def roll_back(self, name: str) -> tuple[Version, Version]:
        """The champion that steps down, and the one that it had replaced."""
        current = self.resolve(f"models:/{name}@{CHAMPION}")
        if not (previous := self.numbered(name, current.tags.get(REPLACED))):
            raise DeadpanError(
                f"Version {current.version} of the {name} replaced no champion, so there is none to restore."
            )
        open_probed(self.folder(previous))
        self.crown(previous)
        self.tag(current, {DECISION: "rolled back"})
        self.copy_champion(name)
        return current, previous


def downloads() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "deadpan/models")
