"""What a step's result depends on: its settings, its inputs' contents, its code and prompts, and its base model."""

from __future__ import annotations

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from deadpan.config import Base, Params
from deadpan.errors import DeadpanError
from deadpan.hub import locate
from deadpan.pipeline.steps import Step

PACKAGE = Path(__file__).parents[1]
# A step gets its settings as values, and those are in the fingerprint. A new setting need not retrain everything.
_SCHEMA = "config.py"


def ingredients(step: Step, params: Params, root: Path) -> dict[str, Any]:
    settings = {key: params.at(key) for key in step.params.values()}
    for path in step.inputs.values():
        if not (root / path).exists():
            raise DeadpanError(f"The step {step.name} needs {path}, which is missing. `deadpan run` builds it.")
    return {
        "step": [step.name, step.function, dict(step.constants), dict(step.outputs)],
        "settings": to_jsonable_python(settings),
        "inputs": {path: digest(root / path) for path in step.inputs.values()},
        "code": _hash({file: digest(PACKAGE / file) for file in code_files(step)}),
        "bases": {key: _revision(value) for key, value in settings.items() if isinstance(value, Base)},
    }


def fingerprint(ingredients: dict[str, Any]) -> str:
    return _hash(ingredients)[:20]


def digest(path: Path) -> str:
    """The SHA-256 of a file's content, or of a folder's names and contents."""
    if path.is_dir():
        return _hash({str(file.relative_to(path)): digest(file) for file in path.rglob("*") if file.is_file()})
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def code_files(step: Step) -> list[str]:
    """The step's module, all that it imports from this package, and its resources, relative to the package."""
    found: set[str] = set()
    pending = [step.module]
    while pending:
        file = "/".join(pending.pop().split(".")[1:]) + ".py"
        if file not in found and file != _SCHEMA and (PACKAGE / file).is_file():
            found.add(file)
            pending += _imports((PACKAGE / file).read_bytes())
    return sorted([*found, *step.resources])


@cache
def _imports(source: bytes) -> list[str]:
    return [name for name in _imported_names(ast.parse(source)) if name.startswith("deadpan.")]


def _imported_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield str(node.module)
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _revision(base: Base) -> str:
    folder = locate(base.name, base.revision)
    return digest(folder) if Path(base.name).is_dir() else folder.name


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
