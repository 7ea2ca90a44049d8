"""Write the network as an ONNX graph over unpadded tokens, with ONNX Runtime's fused operators.

A traced export would pad every linear layer's input to the longest text of its batch. This graph takes the N tokens of
B windows end to end. For attention, `grid` (B x T) gathers them into rows and `cells` (N) takes them back.
`shares` (B x N) averages each window's text.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from deadpan.detector.network import Network

_FUSED = "com.microsoft"
_INPUTS = {"ids": "N", "types": "N", "positions": "N", "grid": "BT", "cells": "N", "lengths": "B", "shares": "BN"}
_TYPES = {"lengths": TensorProto.INT32, "shares": TensorProto.FLOAT}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str | Tensor | list[int], **attributes: Any) -> str:
        """Add a node, and return its output's name. An input that is not a name becomes a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.array(value, np.int64)
                self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
                value = self.constants[-1].name
            names.append(value)
        self.nodes.append(helper.make_node(operator, names, [f"node{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def linear(self, x: str, layer: Any) -> str:
        return self.add("Gemm", x, layer.weight.T, layer.bias)

    def residual(self, x: str, skip: str, block: Any) -> str:
        norm, product = block.LayerNorm, self.add("MatMul", x, block.dense.weight.T)
        weights = (norm.weight, norm.bias, block.dense.bias)
        return self.add("SkipLayerNormalization", product, skip, *weights, epsilon=norm.eps, domain=_FUSED)

    def layer(self, layer: Any, hidden: str, summary: bool) -> str:
        attention = layer.attention.self
        asking = self.add("MatMul", "shares", hidden) if summary else hidden
        query = self.linear(asking, attention.query)
        query = self.add("Unsqueeze", query, [1]) if summary else self.add("Gather", query, "grid")
        key, value = (
            self.add("Gather", self.linear(hidden, part), "grid") for part in (attention.key, attention.value)
        )
        heads = attention.num_attention_heads
        mixed = self.add("MultiHeadAttention", query, key, value, "", "lengths", num_heads=heads, domain=_FUSED)
        mixed = self.add("Reshape", mixed, [-1, attention.all_head_size])
        attended = self.residual(
            mixed if summary else self.add("Gather", mixed, "cells"), asking, layer.attention.output
        )
        inner = layer.intermediate.dense
        widened = self.add("BiasGelu", self.add("MatMul", attended, inner.weight.T), inner.bias, domain=_FUSED)
        return self.residual(widened, attended, layer.output)


def export(network: Network, path: Path) -> None:
    graph, tables = _Graph(), network.body.embeddings
    types = tables.token_type_embeddings.weight[[0, min(1, tables.token_type_embeddings.num_embeddings - 1)]]
    hidden = graph.add(
        "Sum",
        graph.add("Gather", tables.word_embeddings.weight, "ids"),
        graph.add("Gather", tables.position_embeddings.weight[network.first_position :], "positions"),
        graph.add("Gather", types, "types"),
    )
    norm = tables.LayerNorm
    hidden = graph.add("LayerNormalization", hidden, norm.weight, norm.bias, epsilon=norm.eps)
    *layers, last = network.body.encoder.layer
    for layer in layers:
        hidden = graph.layer(layer, hidden, summary=False)
    logits = graph.linear(graph.layer(last, hidden, summary=True), network.heads.text)
    span = graph.linear(hidden, network.heads.span)

    inputs = [
        helper.make_tensor_value_info(name, _TYPES.get(name, TensorProto.INT64), list(axes))
        for name, axes in _INPUTS.items()
    ]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None]) for name in (logits, span)]
    whole = helper.make_graph(graph.nodes, "detector", inputs, outputs, graph.constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    onnx.save(helper.make_model(whole, opset_imports=versions, ir_version=8), path)
