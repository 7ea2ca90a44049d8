"""Savings on what a small model spends outside its matrix products: LoRA, attention and page faults."""

import ctypes
import os
import platform
from typing import Any

import torch
from peft.tuners import lora
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class LeanLora(lora.Linear):
    """Plain LoRA in one fused product. PEFT's general form casts the input and makes three more passes."""

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        x_ND = x.flatten(0, -2)
        out_NE: Tensor = self.base_layer(x_ND)
        if not self.disable_adapters:
            for name in self.active_adapters:
                update_RE: Any = self.lora_B[name].weight.T.to(out_NE.dtype)
                out_NE = out_NE.addmm_(self.lora_A[name](x_ND), update_RE, alpha=self.scaling[name])
        return out_NE.view(*x.shape[:-1], -1)


def use_lean_lora(model: Any) -> Any:
    for module in model.modules():
        if type(module) is lora.Linear:
            module.__class__ = LeanLora
    return model


def has_cpu_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16", False))


def dense_attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float) -> Tensor:
    """Attention as two matrix products. On a CPU, at these sizes, that beats the fused kernel both ways."""
    batch, heads, length, size = query.shape
    grouped = (query * scale).reshape(batch, key.shape[1], -1, size)
    scores = (grouped @ key.mT).view(batch, heads, length, -1)
    weights = scores.add_(bias).softmax(-1).view(batch, key.shape[1], -1, key.shape[2])
    return (weights @ value).view(batch, heads, length, size)


def fused_attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float) -> Tensor:
    """For a GPU. Heads that share keys become more queries, since no fast kernel takes both a mask and such groups."""
    batch, heads, _, size = query.shape
    grouped, biases = query.reshape(batch, key.shape[1], -1, size), bias.repeat(1, 1, heads // key.shape[1], 1)
    return scaled_dot_product_attention(grouped, key, value, biases, scale=scale).reshape(query.shape)


def tune_memory() -> None:
    """Call before loading a model: frees what the last one held, and sets up the allocator for the next."""
    # oneDNN keeps a kernel for each shape of matrix product, and our batches seldom repeat a shape.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "256")
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.malloc_trim(0)
        # By default glibc returns each large tensor to the kernel, only to fault it in again a moment later.
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_max, 0)
