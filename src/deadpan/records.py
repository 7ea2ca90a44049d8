"""The frozen records that pass between modules, and their JSON files."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

Dimension = Literal["language", "context", "emotion"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
Split = Literal["train", "dev", "select", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
PairKind = Literal["synthesized", "mismatched"]
PAIR_KINDS: tuple[PairKind, ...] = get_args(PairKind)
Strategy = Literal["irrelevant", "omit", "swap", "flipped"]  # how a teacher's prompt is made noisy
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
# RedSD's nine. Its data also has the tag `contrast`, which is not among them.
DEVICES = (
    "irony",
    "echoic mention",
    "hyperbole",
    "rhetorical question",
    "presupposition",
    "innuendo",
    "intentional reenactment",
    "unexpected twist",
    "self-deprecation",
)

Reasoning = dict[Dimension, str]
Metrics = dict[str, float]


@dataclass(frozen=True)
class Example:
    """A labelled text. Rows that share a `group` are always in the same split."""

    id: str
    text: str
    context: list[str]
    label: int
    group: str
    # What a source adds (devices, segment, reasoning, a rewrite). It gives the label away: never a model's input.
    annotations: dict[str, Any] = field(default_factory=dict)

    @property
    def turns(self) -> list[str]:
        return [*self.context, self.text]


@dataclass(frozen=True)
class Pair:
    """Two reasonings about one text, with a clause on what makes each the better or the worse one."""

    id: str
    source: str
    text: str
    context: list[str]
    dimension: Dimension
    better: str
    worse: str
    strategy: str
    strength: str
    flaw: str
    dataset: str = "starter"

    @property
    def kind(self) -> PairKind:
        return "mismatched" if self.strategy == "mismatched" else "synthesized"


class Journal(Protocol):
    """Where a running step reports, and keeps what it needs in order to resume."""

    @property
    def checkpoints(self) -> Path: ...

    def log(self, metrics: Metrics, step: int = 0) -> None: ...

    def note(self, message: str) -> None:
        """Record something that the user must see in the run's summary."""


@dataclass
class QuietJournal:
    """For training outside a workspace, where there is nowhere to track it."""

    checkpoints: Path

    def log(self, metrics: Metrics, step: int = 0) -> None:
        """The progress bar shows the loss."""

    def note(self, message: str) -> None:
        """There is no summary."""


def stable_hash(*parts: object) -> str:
    """Twelve hexadecimal digits that depend on `parts` alone, on every machine."""
    return hashlib.sha256("\x1f".join(map(str, parts)).encode()).hexdigest()[:12]


def stable_fraction(*parts: object) -> float:
    """The same as a number in [0, 1)."""
    return int(stable_hash(*parts), 16) / 2**48


def each_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    return list(each_jsonl(path))


def write_jsonl(path: Path, rows: Iterable[Any]) -> None:
    """Write dictionaries or records, one on each line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="\n") as out:
        out.writelines(json.dumps(row, ensure_ascii=False, default=vars) + "\n" for row in rows)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False, default=vars) + "\n", encoding="utf-8")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write a file, so that it appears whole or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    yield partial
    partial.replace(path)


def replace_json(path: Path, value: Any) -> None:
    with replacing(path) as partial:
        write_json(partial, value)


def read_examples(path: Path, missing_ok: bool = False) -> list[Example]:
    return [] if missing_ok and not path.exists() else [Example(**row) for row in each_jsonl(path)]


def read_pairs(path: Path) -> list[Pair]:
    return [Pair(**row) for row in each_jsonl(path)]
