"""Log-probabilities from logits, a few rows at a time."""

from typing import Any

import torch
from torch import Tensor


class TokenScores(torch.autograd.Function):
    """Each token's log-probability, and the entropy behind it. No whole float32 copy of the logits is ever made."""

    @staticmethod
    def forward(
        ctx: Any, logits_NV: Tensor, token_N: Tensor, temperature: float, entropy: bool
    ) -> tuple[Tensor, Tensor]:
        logps_N, entropy_N = torch.zeros(2, len(token_N), device=token_N.device).unbind()
        for rows in _row_blocks(logits_NV):
            logps_NV = (logits_NV[rows].float() / temperature).log_softmax(-1)
            logps_N[rows] = logps_NV.gather(1, token_N[rows, None])[:, 0]
            if entropy:
                entropy_N[rows] = -torch.linalg.vecdot(logps_NV.exp(), logps_NV)
        ctx.save_for_backward(logits_NV, token_N)
        ctx.temperature = temperature
        ctx.mark_non_differentiable(entropy_N := entropy_N.clone())
        return logps_N.clone(), entropy_N

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (logits_NV, token_N), weight_N1 = ctx.saved_tensors, gradients[0][:, None] / ctx.temperature
        gradient_NV = torch.empty_like(logits_NV)
        for rows in _row_blocks(logits_NV):
            part_NV = (logits_NV[rows].float() / ctx.temperature).softmax(-1).mul_(-weight_N1[rows])
            gradient_NV[rows] = part_NV.scatter_add_(1, token_N[rows, None], weight_N1[rows])
        return gradient_NV, None, None, None


def _row_blocks(logits_NV: Tensor) -> list[slice]:
    size = 8 if logits_NV.is_cpu else 512  # on a CPU, few enough to stay in its cache
    return [slice(start, start + size) for start in range(0, len(logits_NV), size)]
