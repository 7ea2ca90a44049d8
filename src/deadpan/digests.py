"""Hashes of files, folders and settings."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(path: Path) -> str:
    """The SHA-256 of a file's content, or of a folder's names and contents."""
    if path.is_dir():
        return digest_of({str(file.relative_to(path)): digest(file) for file in path.rglob("*") if file.is_file()})
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
