"""The detector in PyTorch: a BERT-style classifier with ten outputs (sarcasm, then the devices) and a span head.

The span head reads the layer before the last, so the last layer need only be computed for the first token.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoConfig, AutoModelForSequenceClassification
from transformers.utils import logging

from deadpan.detector.encoding import DEVICES
from deadpan.errors import DeadpanError
from deadpan.llm.kernels import dense_attention, tune_memory

FAMILIES = ("bert", "roberta", "xlm-roberta")
UNKNOWN = -1.0  # a target that the row's source does not give
_SPAN_HEAD = "span.safetensors"


class Network(nn.Module):
    def __init__(self, folder: Path) -> None:
        """From a pretrained encoder, or from a detector's weights."""
        super().__init__()
        tune_memory()
        config = AutoConfig.from_pretrained(folder)
        if config.model_type not in FAMILIES or config.hidden_act != "gelu":
            raise DeadpanError(f"The detector's base is a {config.model_type} model; use one of {', '.join(FAMILIES)}.")
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # it warns that the new head is new
        self.classifier: Any = AutoModelForSequenceClassification.from_pretrained(
            folder,
            id2label=dict(enumerate(("sarcastic", *DEVICES))),
            problem_type="multi_label_classification",
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
        )
        logging.set_verbosity(verbosity)
        self.span = nn.Linear(config.hidden_size, 1)
        if (folder / _SPAN_HEAD).exists():
            self.span.load_state_dict(load_file(folder / _SPAN_HEAD))
        else:
            # All devices but irony start out rare, so that the first steps are not spent on learning that.
            self.head[1].bias.data[1:] = torch.tensor([0.0] + [-3.0] * (len(DEVICES) - 1))
        self.first_position = 0 if config.model_type == "bert" else config.pad_token_id + 1
        # Half of a small encoder's weights, and most rows get no gradient: training them costs time and gains nothing.
        self.body.embeddings.word_embeddings.requires_grad_(False)

    @property
    def body(self) -> Any:
        return self.classifier.base_model

    @property
    def head(self) -> tuple[nn.Linear, nn.Linear]:
        """The two layers, with a tanh between them, that turn the first token into the outputs."""
        last = self.classifier.classifier
        return (self.body.pooler.dense, last) if isinstance(last, nn.Linear) else (last.dense, last.out_proj)

    def forward(self, ids_BT: Tensor, types_BT: Tensor, real_BT: Tensor) -> tuple[Tensor, Tensor]:
        """The ten logits of each row, and each token's span logit."""
        hidden_BTD = self.body.embeddings(
            input_ids=ids_BT,
            token_type_ids=types_BT.clamp(max=self.classifier.config.type_vocab_size - 1),
            position_ids=torch.arange(ids_BT.shape[1], device=ids_BT.device)[None] + self.first_position,
        )
        bias_B11T = torch.where(real_BT, 0.0, -1e9)[:, None, None]
        *layers, last = self.body.encoder.layer
        for layer in layers:
            hidden_BTD = _layer(layer, hidden_BTD, hidden_BTD, bias_B11T)
        first_BD = _layer(last, hidden_BTD[:, :1], hidden_BTD, bias_B11T)[:, 0]
        dense, out = self.head
        return out(dense(first_BD).tanh()).float(), self.span(hidden_BTD)[..., 0].float()

    def save(self, folder: Path) -> None:
        self.classifier.save_pretrained(folder)
        save_file(self.span.state_dict(), folder / _SPAN_HEAD)


def known_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean loss on the targets that are known, weighted by the share of rows that have any."""
    known: Tensor = targets != UNKNOWN
    losses: Tensor = binary_cross_entropy_with_logits(logits, targets, reduction="none") * known
    return torch.mean(losses.sum(-1) / known.sum(-1).clamp(min=1))


def _layer(layer: Any, asking_BSD: Tensor, hidden_BTD: Tensor, bias_B11T: Tensor) -> Tensor:
    attention = layer.attention.self

    def heads(values: Tensor) -> Tensor:
        return torch.unflatten(values, -1, (attention.num_attention_heads, -1)).transpose(1, 2)

    query, key, value = attention.query(asking_BSD), attention.key(hidden_BTD), attention.value(hidden_BTD)
    mixed = dense_attention(heads(query), heads(key), heads(value), bias_B11T, attention.attention_head_size**-0.5)
    attended = layer.attention.output(mixed.transpose(1, 2).flatten(2), asking_BSD)
    out_BSD: Tensor = layer.output(layer.intermediate(attended), attended)
    return out_BSD
