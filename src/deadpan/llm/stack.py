"""The forward pass of a Llama-style decoder for sampling, in a quarter of the operations that transformers takes.

A small model's decoding step is mostly the cost of calling operations. Here layers that share an input are one product,
as are their adapters, which stay unmerged.
"""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.functional import linear, rms_norm

from deadpan.llm.kernels import has_cpu_bfloat16

FAMILIES = ("gemma", "llama", "mistral", "qwen2", "qwen3")
_PACKED_PARAMETERS = 2**30  # a larger model is not worth a second copy of its weights

Function = Callable[[Tensor], Tensor]
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]  # layer, then N x H x D queries, keys and values
_packed: WeakKeyDictionary[Any, Tensor] = WeakKeyDictionary()


class Stack:
    """The model with its active adapters, as they are now."""

    def __init__(self, model: Any) -> None:
        self.decoder, config = model.get_decoder(), model.config
        self.heads, self.key_heads = config.num_attention_heads, config.num_key_value_heads
        # PyTorch reorders a bfloat16 weight for every product on a CPU. One that is never trained can stay reordered.
        pack = model.device.type == "cpu" and model.dtype == torch.bfloat16 and has_cpu_bfloat16()
        self.pack = pack and model.num_parameters() < _PACKED_PARAMETERS
        self.norm_offset, self.epsilon = float(config.model_type == "gemma"), config.rms_norm_eps
        self.layers = [self._layer(number, layer) for number, layer in enumerate(self.decoder.layers)]
        self.last_norm, self.head = self._norm(self.decoder.norm), self._product([model.get_output_embeddings()])

    def __call__(self, ids_N: Tensor, position_N: Tensor, attend: Attend) -> Tensor:
        hidden_ND: Tensor = self.decoder.embed_tokens(ids_N)
        cos_N1D, sin_N1D = (part.transpose(0, 1) for part in self.decoder.rotary_emb(hidden_ND, position_N[None]))
        sin_N1D[..., : sin_N1D.shape[-1] // 2] *= -1
        for layer in self.layers:
            hidden_ND = layer(hidden_ND, cos_N1D, sin_N1D, attend)
        return self.last_norm(hidden_ND)

    def _layer(self, number: int, layer: Any) -> Callable[[Tensor, Tensor, Tensor, Attend], Tensor]:
        attention, mlp, heads, turned = layer.self_attn, layer.mlp, self.heads, self.heads + self.key_heads
        project, mix = (
            self._product([attention.q_proj, attention.k_proj, attention.v_proj]),
            self._product([attention.o_proj]),
        )
        widen, narrow = self._product([mlp.gate_proj, mlp.up_proj]), self._product([mlp.down_proj])
        first_norm, second_norm = self._norm(layer.input_layernorm), self._norm(layer.post_attention_layernorm)
        head_norms = [self._norm(getattr(attention, name)) for name in ("q_norm", "k_norm") if hasattr(attention, name)]
        size, scale, activate = attention.head_dim, attention.scaling, mlp.act_fn.forward

        def forward(hidden_ND: Tensor, cos_N1D: Tensor, sin_N1D: Tensor, attend: Attend) -> Tensor:
            all_NHD = project(first_norm(hidden_ND)).view(len(hidden_ND), -1, size)
            both_NHD = all_NHD[:, :turned]
            if head_norms:
                both_NHD = torch.cat([head_norms[0](both_NHD[:, :heads]), head_norms[1](both_NHD[:, heads:])], dim=1)
            both_NHD = (both_NHD * cos_N1D).addcmul_(both_NHD.roll(size // 2, -1), sin_N1D)
            mixed_NHD = attend(number, both_NHD[:, :heads], both_NHD[:, heads:], all_NHD[:, turned:], scale)
            hidden_ND = mix(mixed_NHD.flatten(1)).add_(hidden_ND)
            gate_NE, up_NE = widen(second_norm(hidden_ND)).chunk(2, dim=-1)
            return narrow(activate(gate_NE).mul_(up_NE)).add_(hidden_ND)

        return forward

    def _norm(self, norm: Any) -> Function:
        weight, epsilon = norm.weight + self.norm_offset, self.epsilon
        return lambda x: rms_norm(x, weight.shape, weight, epsilon)

    def _product(self, layers: Sequence[Any]) -> Function:
        """The layers' outputs, side by side."""
        frozen = self._base_product([getattr(layer, "base_layer", layer) for layer in layers])
        if not hasattr(layers[0], "lora_A") or layers[0].disable_adapters:
            return frozen
        (name,), dtype = layers[0].active_adapters, layers[0].weight.dtype
        down_DR = torch.cat([layer.lora_A[name].weight for layer in layers]).T.to(dtype).contiguous()
        up_RE = torch.block_diag(*(layer.lora_B[name].weight.T * layer.scaling[name] for layer in layers)).to(dtype)
        return lambda x: frozen(x).addmm_(x @ down_DR, up_RE)

    def _base_product(self, layers: Sequence[Any]) -> Function:
        first, parts = layers[0], [(layer.weight, layer.bias) for layer in layers]
        if self.pack and not first.weight.requires_grad:
            if first not in _packed:
                _packed[first] = torch.ops.mkldnn._reorder_linear_weight(torch.cat([own for own, _ in parts]), 16)
            packed, bias = _packed[first], None if first.bias is None else torch.cat([own for _, own in parts])
            return lambda x: torch.ops.mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")
        if len(parts) == 1:
            return lambda x: linear(x, *parts[0])
        return lambda x: torch.cat([linear(x, *part) for part in parts], dim=-1)
