"""Matrix products and attention, each by the fastest public route for the hardware."""

from __future__ import annotations

from functools import cached_property

import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from mbtikit.neural._torch.devices import Hardware

# cuDNN's kernel is left out: it compiles anew for every shape, and ours rarely repeat.
_GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Below this many multiplications, setting oneDNN up costs more than it saves.
_LEAST_WORK_FOR_ONEDNN = 10_000_000
# Plain products write out every logit, which takes too much memory for a very long window.
_MOST_KEYS_FOR_PLAIN_PRODUCTS = 1024


class Linear:
    """A dense layer. Weights that are not being trained are cast once, on first use."""

    def __init__(
        self,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        hardware: Hardware,
        *,
        transposed: bool = False,
    ) -> None:
        self._weight, self._bias, self._hardware = weight, bias, hardware
        self._transposed = transposed

    def _cast(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        dtype = self._hardware.dtype
        weight = self._weight.T.contiguous() if self._transposed else self._weight
        return weight.to(dtype), None if self._bias is None else self._bias.to(dtype)

    @cached_property
    def _cast_once(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        return self._cast()

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        weight, bias = self._cast() if self._weight.requires_grad else self._cast_once
        rows = rows.to(weight.dtype)
        is_large = rows.numel() * len(weight) >= _LEAST_WORK_FOR_ONEDNN
        if not (is_large and self._hardware.prefers_convolution):
            return F.linear(rows, weight, bias)
        # The rows as one line of pixels, channels last. Dilating a 1x1 kernel changes nothing,
        # but without it torch passes oneDNN over when it has one thread.
        pixels = rows.reshape(1, 1, -1, rows.shape[-1]).permute(0, 3, 1, 2)
        output = F.conv2d(pixels, weight[..., None, None], bias, dilation=(2, 1))
        return output.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], -1)


def attention_weights(
    query: torch.Tensor, key: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    """Return the (windows, heads, queries, keys) softmax."""
    logits = (query * query.shape[3] ** -0.5) @ key.contiguous().mT
    return (logits if bias is None else logits.add_(bias)).softmax(3)


def attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    """Attend with (windows, heads, slots, size) tensors."""
    if not query.is_cpu:
        with sdpa_kernel(_GPU_KERNELS):
            return F.scaled_dot_product_attention(query, key, value, bias)
    if value.dtype == torch.bfloat16 and key.shape[2] <= _MOST_KEYS_FOR_PLAIN_PRODUCTS:
        # On a CPU, two plain products are faster than torch's fused kernel in bfloat16.
        return attention_weights(query, key, bias) @ value
    return F.scaled_dot_product_attention(query, key, value, bias)
