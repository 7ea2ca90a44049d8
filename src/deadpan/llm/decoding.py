"""Sample several continuations of each prompt while encoding and storing the prompt once.

A prompt and its continuations share one row of the cache, as a tree: a token sees the prompt and its own branch.
The model's linear layers get only live tokens, so padding and finished branches cost next to nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from deadpan.llm.kernels import dense_attention, fused_attention
from deadpan.llm.stack import FAMILIES, Attend, Stack

ATTENTION = "deadpan_tree"
TRUNK = -1  # the branch number of a prompt's tokens
_CACHED_VALUES = 2**20  # temporaries of this size stay in a CPU's cache
_DENSE_TOKENS = 512  # beyond this, dense attention keeps too much for its backward pass


@dataclass(frozen=True)
class Sampling:
    count: int
    max_tokens: int
    temperature: float  # 0 is greedy
    stop: Collection[int]
    batch_size: int  # continuations in flight
    watch: Sequence[int] = ()  # tokens whose logits are kept at each position
    suffix: Sequence[int] = ()  # forced after each continuation, in place of its stop token
    first: int = 0  # the number of the first continuation, so that several calls can share out one prompt's


@dataclass(frozen=True)
class Continuation:
    tokens: list[int]  # ends in a stop token unless it was cut off
    watched_TW: Tensor  # the watched logits behind each token, then one row after the suffix if there is one


def autocast(model: Any) -> torch.autocast:
    return torch.autocast(model.device.type, torch.bfloat16, enabled=model.dtype == torch.bfloat16)


def sample(
    model: Any, prompts: Sequence[list[int]], how: Sampling, seed: int | Sequence[int] = 0
) -> list[list[Continuation]]:
    """`how.count` continuations of each prompt. Their randomness depends on the seed and that prompt, not the batch."""
    seeds = [seed] * len(prompts) if isinstance(seed, int) else seed
    order = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
    width = max(1, how.batch_size // how.count)
    found: dict[int, list[Continuation]] = {}
    with torch.inference_mode():
        stack = (Stack if model.config.model_type in FAMILIES else _AnyStack)(model)
        for start in range(0, len(order), width):
            batch = order[start : start + width]
            shape = (how.first + how.count, how.max_tokens)
            points = [np.random.default_rng([seeds[i], *prompts[i]]).random(shape, np.float32) for i in batch]
            point_PKT = torch.from_numpy(np.stack(points))[:, how.first :].to(model.device)
            found.update(zip(batch, _sample_batch(stack, [prompts[i] for i in batch], how, point_PKT), strict=True))
    return [found[index] for index in range(len(prompts))]


class _AnyStack:
    """transformers' own forward pass, for any other architecture."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __call__(self, ids_N: Tensor, position_N: Tensor, attend: Attend) -> Tensor:
        unused = ids_N.new_zeros(1, 1, 1, 1, dtype=self.model.dtype)  # any 4-D mask stops transformers making one
        training = self.model.training
        self.model.eval()
        with autocast(self.model):
            output = self.model.get_decoder()(
                input_ids=ids_N[None],
                position_ids=position_N[None],
                attention_mask=unused,
                use_cache=False,
                attend=attend,
            )
        self.model.train(training)
        hidden_ND: Tensor = output.last_hidden_state[0].to(self.model.dtype)
        return hidden_ND

    def head(self, hidden_ND: Tensor) -> Tensor:
        logits_NV: Tensor = self.model.get_output_embeddings()(hidden_ND)
        return logits_NV


def _sample_batch(
    stack: Stack | _AnyStack, prompts: list[list[int]], how: Sampling, point_PKT: Tensor
) -> list[list[Continuation]]:
    device, head = point_PKT.device, stack.head
    columns = max(map(len, prompts)) + how.count * (how.max_tokens + len(how.suffix))
    tree = _Tree(stack, torch.zeros(len(prompts), columns, dtype=torch.bool, device=device))
    stop, watch = (torch.tensor(list(ids), dtype=torch.long, device=device) for ids in (how.stop, how.watch))
    branch_K = torch.arange(how.count, device=device)
    live_PK = torch.ones(len(prompts), how.count, dtype=torch.bool, device=device)
    position_PK = torch.tensor([len(prompt) for prompt in prompts], device=device)[:, None].repeat(1, how.count)
    tokens_PKT = torch.full((*live_PK.shape, how.max_tokens), -1, device=device)
    watched_PKTW = torch.zeros(*live_PK.shape, how.max_tokens + 1, len(watch), device=device)

    logits_NV = head(tree.read_prompts(prompts)).repeat_interleave(how.count, dim=0)
    for step in range(how.max_tokens):
        tokens_PKT[live_PK, step] = _draw(logits_NV, how.temperature, point_PKT[live_PK, step])
        watched_PKTW[live_PK, step] = logits_NV[:, watch].float()
        live_PK = live_PK & ~torch.isin(tokens_PKT[..., step], stop)
        if not live_PK.any():
            break
        logits_NV = head(tree.advance(tokens_PKT[..., step], position_PK, live_PK, branch_K))
        position_PK += live_PK

    length_PK = (tokens_PKT >= 0).sum(-1)
    if how.suffix:
        size = len(how.suffix)
        ids_PS = torch.tensor(list(how.suffix), device=device).repeat(len(prompts), how.count)
        position_PS = (position_PK[..., None] + torch.arange(size, device=device)).flatten(1)
        hidden_ND = tree.advance(ids_PS, position_PS, ids_PS >= 0, branch_K.repeat_interleave(size))
        last_NW = head(hidden_ND[size - 1 :: size])[:, watch].float()
        watched_PKTW.flatten(0, 1)[torch.arange(len(last_NW)), length_PK.flatten()] = last_NW
    return [
        [
            Continuation(tokens[:length].tolist(), watched[: length + bool(how.suffix)])
            for tokens, watched, length in zip(*row, strict=True)
        ]
        for row in zip(tokens_PKT.cpu(), watched_PKTW.cpu(), length_PK.tolist(), strict=True)
    ]


def _draw(logits_NV: Tensor, temperature: float, point_N: Tensor) -> Tensor:
    if temperature == 0:
        return logits_NV.argmax(-1)
    # Inverting the distribution takes one random number a row, where torch.multinomial takes one a token.
    drawn, size = [], max(1, _CACHED_VALUES // logits_NV.shape[1])
    for part_NV, part_N1 in zip(logits_NV.split(size), point_N[:, None].split(size), strict=True):
        cumulative_NV = (part_NV.float() / temperature).softmax(-1).cumsum_(-1)
        drawn.append(torch.searchsorted(cumulative_NV, part_N1 * cumulative_NV[:, -1:], right=True)[:, 0])
    return torch.cat(drawn).clamp_(max=logits_NV.shape[1] - 1)


class _Tree:
    """The cache: one row for each of P prompts, filled S columns at a time."""

    def __init__(self, stack: Stack | _AnyStack, filled_PL: Tensor) -> None:
        self.stack, self.filled_PL = stack, filled_PL
        self.branch_L = torch.full(filled_PL.shape[1:], TRUNK, device=filled_PL.device)
        self.layers: dict[int, Tensor] = {}
        self.start = self.end = 0

    def read_prompts(self, prompts: list[list[int]]) -> Tensor:
        """The hidden state at each prompt's last token. An opening that all prompts share is encoded once."""
        device = self.filled_PL.device
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns))) if len(prompts) > 1 else 0
        width = max(map(len, prompts))
        ids_PS = torch.tensor([prompt + [-1] * (width - len(prompt)) for prompt in prompts], device=device)
        position_PS = torch.arange(width, device=device).expand_as(ids_PS)
        live_PS, trunk_S = ids_PS >= 0, torch.full((width,), TRUNK, device=device)
        if shared:
            live_PS[1:, :shared] = False
            self.advance(ids_PS[:, :shared], position_PS[:, :shared], live_PS[:, :shared], trunk_S[:shared])
            self.filled_PL[:, :shared] = True
            for cache in self.layers.values():
                cache[:, 1:, :, :shared] = cache[:, :1, :, :shared]
        hidden_ND = self.advance(ids_PS[:, shared:], position_PS[:, shared:], live_PS[:, shared:], trunk_S[shared:])
        return hidden_ND[live_PS[:, shared:].sum(1).cumsum(0) - 1]

    def advance(self, ids_PS: Tensor, position_PS: Tensor, live_PS: Tensor, branch_S: Tensor) -> Tensor:
        """Append the live tokens, and return their hidden states in row order."""
        self.start, self.end = self.end, self.end + len(branch_S)
        self.filled_PL[:, self.start : self.end] = live_PS
        self.branch_L[self.start : self.end] = branch_S
        self.slots = None if live_PS.all() else live_PS.nonzero(as_tuple=True)
        self.seen_P1SL = visible(branch_S, self.branch_L[: self.end]) & self.filled_PL[:, None, None, : self.end]
        self.bias: Tensor | None = None
        return self.stack(ids_PS[live_PS], position_PS[live_PS], self.attend)

    def attend(self, layer: int, query_NHD: Tensor, key_NHD: Tensor, value_NHD: Tensor, scale: float) -> Tensor:
        (rows, columns), (_, heads, size) = self.filled_PL.shape, query_NHD.shape
        if layer not in self.layers:
            self.layers[layer] = value_NHD.new_empty(2, rows, key_NHD.shape[1], columns, size)
        if self.bias is None:
            self.bias = _bias(self.seen_P1SL, value_NHD.dtype)
        keys, values = self.layers[layer][..., : self.end, :]
        keys[:, :, self.start :], values[:, :, self.start :] = self._spread(key_NHD), self._spread(value_NHD)
        query_PHSD = self._spread(query_NHD)
        if not query_NHD.is_cpu:
            mixed = fused_attention(query_PHSD, keys, values, self.bias, scale)
        elif (fitting := max(1, _CACHED_VALUES // (heads * self.bias[0].numel()))) >= rows:
            mixed = dense_attention(query_PHSD, keys, values, self.bias, scale)
        else:
            parts = zip(*(whole.split(fitting) for whole in (query_PHSD, keys, values, self.bias)), strict=True)
            mixed = torch.cat([dense_attention(q, k, v, b, scale) for q, k, v, b in parts])
        return mixed.transpose(1, 2)[self.slots] if self.slots else mixed.transpose(1, 2).flatten(0, 1)

    def _spread(self, live_NHD: Tensor) -> Tensor:
        """Lay the live tokens out as P x H x S x D, with zeros in the gaps."""
        shape = (len(self.filled_PL), self.end - self.start, *live_NHD.shape[1:])
        grid_PSHD = live_NHD.new_zeros(shape).index_put_(self.slots, live_NHD) if self.slots else live_NHD.view(shape)
        return grid_PSHD.transpose(1, 2)


def visible(branch_S: Tensor, branch_L: Tensor) -> Tensor:
    """Which of L tokens each of the last S may attend to: earlier ones, in the trunk or in its own branch."""
    related_SL = (branch_L == TRUNK) | (branch_L == branch_S[:, None])
    return related_SL.tril(len(branch_L) - len(branch_S))


def _bias(seen: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(seen, dtype=dtype).masked_fill_(~seen, torch.finfo(dtype).min)


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *, attend: Attend | None = None, **options: Any
) -> tuple[Tensor, None]:
    if attend is not None:
        query_NHD, key_NHD, value_NHD = (part[0].transpose(0, 1).to(value.dtype) for part in (query, key, value))
        return attend(module.layer_idx, query_NHD, key_NHD, value_NHD, options["scaling"])[None], None
    if query.is_cpu and module.training and query.shape[2] == key.shape[2] <= _DENSE_TOKENS:
        seen = torch.ones(key.shape[2], key.shape[2], dtype=torch.bool).tril() if mask is None else mask
        return dense_attention(query, key, value, _bias(seen, value.dtype), options["scaling"]).transpose(1, 2), None
    return sdpa_attention_forward(module, query, key, value, mask, **options)


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
