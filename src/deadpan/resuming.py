"""Long inference in chunks that survive a kill."""

from collections.abc import Callable, Sequence
from typing import Any

from tqdm import tqdm

from deadpan.records import Journal, read_json, replace_json


def map_chunks[Item](
    work: Callable[[Sequence[Item], int], list[Any]], items: Sequence[Item], size: int, name: str, journal: Journal
) -> list[Any]:
    """Join `work(chunk, offset)` over all chunks, as JSON values. A chunk that finished before is not repeated."""
    results: list[Any] = []
    with tqdm(total=len(items), desc=name, mininterval=5, leave=False) as bar:
        for offset in range(0, len(items), size):
            chunk, saved = items[offset : offset + size], journal.checkpoints / f"{name}-{offset}.json"
            if not saved.exists():
                replace_json(saved, work(chunk, offset))
            results += read_json(saved)
            bar.update(len(chunk))
    return results
