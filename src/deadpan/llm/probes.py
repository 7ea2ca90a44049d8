"""Proof that a server runs a folder's own weights. One that drops an adapter answers as its base, just as fluently."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.llm.served import Served
from deadpan.records import read_json, write_json

PROBES = "probes.json"
TEXT = "Oh good, the printer is jammed again."
_KEPT = 5  # tokens of each probe
_NOISE, _TOLERANCE = 0.03, 0.15  # in total variation: what precision alone changes, and the most that is let pass


def write_probes(folder: Path, model: Any, prompts: Sequence[list[int]]) -> None:
    """Store the likeliest next tokens with the adapter and, if there is one, without."""
    import torch

    from deadpan.llm.decoding import autocast

    def likeliest(ids: list[int]) -> dict[int, float]:
        with torch.no_grad(), autocast(model):
            logits_V = model(input_ids=torch.tensor([ids], device=model.device), logits_to_keep=1).logits[0, -1]
        shares, tokens = logits_V.float().softmax(-1).topk(_KEPT)
        return {token: round(share, 4) for token, share in zip(tokens.tolist(), shares.tolist(), strict=True)}

    model.eval()
    probes: list[dict[str, Any]] = [{"ids": ids, "own": likeliest(ids)} for ids in prompts]
    if hasattr(model, "peft_config"):
        with model.disable_adapter():
            probes = [probe | {"base": likeliest(probe["ids"])} for probe in probes]
    write_json(folder / PROBES, probes)


def check_probes(folder: Path, served: Served) -> None:
    if not (folder / PROBES).exists():  # an untrained base, with nothing to tell apart
        return
    probes = read_json(folder / PROBES)
    for probe, found in zip(probes, served.next_tokens([probe["ids"] for probe in probes]), strict=True):
        off = _distance(probe["own"], found)
        if off > _TOLERANCE or ("base" in probe and off > _distance(probe["base"], found) + _NOISE):
            raise DeadpanError(
                f"The server's {served.name} model does not answer as {folder} did when it was saved, so its weights "
                "are not active. Check the server's log, or do without vLLM."
            )


def _distance(stored: Mapping[str, float], found: Mapping[int, float]) -> float:
    gaps = [share - math.exp(found.get(int(token), -math.inf)) for token, share in stored.items()]
    return (sum(map(abs, gaps)) + abs(sum(gaps))) / 2  # the second term is the gap in all other tokens
