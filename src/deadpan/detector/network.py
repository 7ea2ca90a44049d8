"""The detector in PyTorch: a BERT-style encoder with ten outputs (sarcasm, then the devices) and a span head.

The last layer runs for one token only, the mean of the text's, and the span head reads the layer before it. That
learns as fast as mean pooling, which beats the usual first token, and it saves most of a layer.
"""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoConfig, AutoModel
from transformers.utils import logging

from deadpan.errors import DeadpanError
from deadpan.llm.kernels import dense_attention, tune_memory
from deadpan.records import DEVICES

FAMILIES = ("bert", "roberta", "xlm-roberta")
UNKNOWN = -1.0  # a target that the row's source does not give
_HEADS = "heads.safetensors"


class Network(nn.Module):
    def __init__(self, folder: Path, layers: int | None = None, dropout: float | None = None) -> None:
        """From the first `layers` of a pretrained encoder, or from a detector's weights."""
        super().__init__()
        tune_memory()
        config = AutoConfig.from_pretrained(folder)
        if config.model_type not in FAMILIES or config.hidden_act != "gelu":
            raise DeadpanError(f"The detector's base is a {config.model_type} model; use one of {', '.join(FAMILIES)}.")
        config.num_hidden_layers = min(config.num_hidden_layers, layers or config.num_hidden_layers)
        config.hidden_dropout_prob = config.hidden_dropout_prob if dropout is None else dropout
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # it lists the weights that are left out
        self.body: Any = AutoModel.from_pretrained(folder, config=config, dtype=torch.float32, add_pooling_layer=False)
        logging.set_verbosity(verbosity)
        sizes = {"text": 1 + len(DEVICES), "span": 1}
        self.heads: Any = nn.ModuleDict({name: nn.Linear(config.hidden_size, size) for name, size in sizes.items()})
        if (folder / _HEADS).exists():
            self.heads.load_state_dict(load_file(folder / _HEADS))
        else:
            text: Any = self.heads.text
            nn.init.normal_(text.weight, std=0.02)
            # All devices but irony start out rare, so that the first steps are not spent on learning that.
            text.bias.data[:] = torch.tensor([0.0, 0.0] + [-3.0] * (len(DEVICES) - 1))
        self.first_position = 0 if config.model_type == "bert" else config.pad_token_id + 1

    def forward(self, ids_BT: Tensor, types_BT: Tensor, real_BT: Tensor) -> tuple[Tensor, Tensor]:
        """The ten logits of each row, and each token's span logit."""
        hidden_BTD = self.body.embeddings(
            input_ids=ids_BT,
            token_type_ids=types_BT.clamp(max=self.body.config.type_vocab_size - 1),
            position_ids=torch.arange(ids_BT.shape[1], device=ids_BT.device)[None] + self.first_position,
        )
        bias_B11T = torch.where(real_BT, 0.0, -1e9)[:, None, None]
        *layers, last = self.body.encoder.layer
        for layer in layers:
            hidden_BTD = _layer(layer, hidden_BTD, hidden_BTD, bias_B11T)
        in_text_BT1 = (real_BT & (types_BT == 0))[..., None]
        mean_B1D = (hidden_BTD * in_text_BT1).sum(1, keepdim=True) / in_text_BT1.sum(1, keepdim=True)
        summary_BD = _layer(last, mean_B1D, hidden_BTD, bias_B11T)[:, 0]
        return self.heads.text(summary_BD).float(), self.heads.span(hidden_BTD)[..., 0].float()

    def save(self, folder: Path) -> None:
        self.body.save_pretrained(folder)
        save_file(self.heads.state_dict(), folder / _HEADS)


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
