"""What a step's result depends on: its settings, its inputs' contents, its code and prompts, and its base model."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from deadpan.config.fields import Base
from deadpan.config.params import Params
from deadpan.config.synthesis import Llm
from deadpan.digests import digest, digest_of
from deadpan.errors import DeadpanError
from deadpan.hub import identify, locate
from deadpan.pipeline.steps import Step

PACKAGE = Path(__file__).parents[1]
# A step gets its settings as values, and those are in the fingerprint. A new setting need not retrain everything.
_SCHEMA = "config/"


def ingredients(step: Step, params: Params, root: Path) -> dict[str, Any]:
    settings = {key: params.at(key) for key in step.params.values()}
    for path in step.inputs.values():
        if not (root / path).exists():
            raise DeadpanError(f"The step {step.name} needs {path}, which is missing. `deadpan run` builds it.")
    return {
        "step": [step.name, step.function, dict(step.constants), dict(step.outputs)],
        "settings": to_jsonable_python(settings),
        # A registered model lies outside the workspace, at a path that differs between machines.
        "inputs": {
            name if Path(path).is_absolute() else path: digest(root / path) for name, path in step.inputs.items()
        },
        "code": digest_of({file: digest(PACKAGE / file) for file in code_files(step)}),
        "bases": dict(_revisions(settings, params)),
    }


def fingerprint(ingredients: dict[str, Any]) -> str:
    return digest_of(ingredients)[:20]


def code_files(step: Step) -> list[str]:
    """The step's module, all that it imports from this package, and its resources, relative to the package."""
    found: set[str] = set()
    pending = [step.module]
    while pending:
        file = "/".join(pending.pop().split(".")[1:]) + ".py"
        if file not in found and not file.startswith(_SCHEMA) and (PACKAGE / file).is_file():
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


def _revisions(settings: dict[str, Any], params: Params) -> Iterator[tuple[str, str]]:
    """Of each model whose weights can change under its name."""
    local = [name for name, at in params.llm.providers.items() if at.api == "transformers"]
    for key, value in settings.items():
        if key.startswith("synthesis.") and not params.synthesis.enabled:
            continue
        for number, model in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(model, Base):
                yield key, _identity(model.name, model.revision)
            elif isinstance(model, Llm) and model.provider in local:
                yield f"{key}.{number}", _identity(model.model, None)


def _identity(name: str, revision: str | None) -> str:
    """A model folder can hold tens of GB, so a process reads it again only after a file in it has changed."""
    files = {file: file.stat() for file in locate(name, revision).rglob("*")}
    return _identity_at(name, revision, frozenset((file, at.st_size, at.st_ctime_ns) for file, at in files.items()))


@cache
def _identity_at(name: str, revision: str | None, _state: frozenset[tuple[Path, int, int]]) -> str:
    return identify(name, revision)
