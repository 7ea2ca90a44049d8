"""BERTScore's F1 (Zhang et al., 2020), without importance weights or rescaling."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from deadpan.errors import DeadpanError
from deadpan.hub import locate

if TYPE_CHECKING:
    from deadpan.config.fields import Base


def greedy_f1(candidate_SD: Tensor, reference_TD: Tensor) -> float:
    """The first and last tokens can be matched, but need no match themselves."""
    cosine_ST = torch.cosine_similarity(candidate_SD[:, None], reference_TD[None], dim=-1)
    precision, recall = cosine_ST[1:-1].amax(1).mean(), cosine_ST[:, 1:-1].amax(0).mean()
    return float(2 * precision * recall / (precision + recall))


def bertscores(scorer: Base, layer: int, pairs: Sequence[tuple[str, str]]) -> list[float]:
    folder = locate(scorer.name, scorer.revision)
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    model: Any = AutoModel.from_pretrained(folder, dtype=torch.float32)
    if layer > model.config.num_hidden_layers:
        raise DeadpanError(
            f"{scorer.name} has {model.config.num_hidden_layers} layers. Lower synthesis.quality.scorer_layer."
        )

    @torch.no_grad()
    def embed(text: str) -> Tensor:
        room = model.config.max_position_embeddings - 2
        tokens = tokenizer(text, truncation=True, max_length=room, split_special_tokens=True, return_tensors="pt")
        hidden_TD: Tensor = model(**tokens, output_hidden_states=True).hidden_states[layer][0]
        return hidden_TD

    embedded = {text: embed(text) for text in {text for pair in pairs for text in pair}}
    return [greedy_f1(embedded[candidate], embedded[reference]) for candidate, reference in pairs]
