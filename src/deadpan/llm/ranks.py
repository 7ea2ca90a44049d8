"""Training in several processes at once. With one, each of these does the plain thing."""

from typing import Any

import torch.distributed as distributed


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def ranks() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def from_all(own: list[Any]) -> list[Any]:
    """Every rank's items, in the ranks' order. It returns once all have called it."""
    parts = [own] * ranks()
    if ranks() > 1:
        distributed.all_gather_object(parts, own)
    return [item for part in parts for item in part]


def wait_for_all() -> None:
    from_all([])
