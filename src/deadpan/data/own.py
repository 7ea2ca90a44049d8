"""What a user's labelled rows need before they are split, and how a model remembers which of them it has seen."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from deadpan.config.operation import INBOX
from deadpan.data.cleaning import clean, clean_text, match_key
from deadpan.errors import DeadpanError
from deadpan.records import Example, stable_hash

_SEEN = "seen.txt"


def own_file(own: Path, file: str, setting: str) -> Path:
    path = own / file
    if not path.is_file() or not path.resolve().is_relative_to(own.resolve()):
        raise DeadpanError(f"{setting}.file is {file}, which is not in data/own. Copy the file there.")
    return path


def taken_files(own: Path) -> list[Path]:
    """In the order that they came, which opens each name."""
    return sorted((own / INBOX).glob("[!.]*"))


def id_prefix(taken_name: str) -> str:
    """What opens the id of each row of that file."""
    return f"{INBOX}-{taken_name.partition('-')[0]}-"


def usable(rows: Sequence[Example], max_characters: int, removed: Counter[str]) -> list[Example]:
    """Cleaned rows. One that is only a label tag, or is too long, must not reach a test split and stop the gate."""
    kept = [row for row in map(clean, rows) if 0 < len(row.text) <= max_characters]
    removed["only a label tag, or too long"] += len(rows) - len(kept)
    return kept


def text_hash(text: str) -> str:
    return stable_hash(match_key(clean_text(text)) or text)


def write_seen(model: Path, hashes: Iterable[str]) -> None:
    (model / _SEEN).write_text("".join(f"{found}\n" for found in sorted(set(hashes))))


def read_seen(model: Path) -> set[str]:
    """Hashes of the user's own texts that this model was trained or calibrated on."""
    return set((model / _SEEN).read_text().split()) if (model / _SEEN).exists() else set()
