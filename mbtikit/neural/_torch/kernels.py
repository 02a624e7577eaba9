"""Matrix products and attention, each by the fastest public route for the hardware."""

from functools import cached_property

import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from mbtikit.neural._torch.devices import Hardware

# cuDNN's kernel is left out: it compiles anew for every shape, and ours rarely repeat.
_GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Below this many multiplications, setting oneDNN up costs more than it saves.
_LEAST_WORK_FOR_ONEDNN = 10_000_000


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

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        weight, bias = self._cast() if self._weight.requires_grad else self._cast_once
        rows = inputs.to(weight.dtype).reshape(-1, weight.shape[1])
        outputs = self._multiply(with_spare_rows(rows, self._hardware), weight, bias)
        return first_rows(outputs, len(rows)).reshape(*inputs.shape[:-1], len(weight))

    def _multiply(
        self, rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        is_large = rows.numel() * len(weight) >= _LEAST_WORK_FOR_ONEDNN
        if not (is_large and self._hardware.prefers_convolution):
            return F.linear(rows, weight, bias)
        # The rows as one line of pixels, channels last. Dilating a 1x1 kernel changes nothing,
        # but without it torch passes oneDNN over when it has one thread.
        pixels = rows[None, None].permute(0, 3, 1, 2)
        output = F.conv2d(pixels, weight[..., None, None], bias, dilation=(2, 1))
        return output.permute(0, 2, 3, 1).flatten(0, 2)


def with_spare_rows(rows: torch.Tensor, hardware: Hardware) -> torch.Tensor:
    spare = hardware.rows_for(len(rows)) - len(rows)
    return F.pad(rows, (0, 0, 0, spare)) if spare else rows


def first_rows(rows: torch.Tensor, count: int) -> torch.Tensor:
    # Even a slice of everything would cost a copy in the backward pass.
    return rows if len(rows) == count else rows[:count]


def attention_weights(
    query: torch.Tensor, key: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    """Return the (windows, heads, queries, keys) softmax."""
    logits = (query @ key.mT).float() * query.shape[3] ** -0.5
    return (logits if bias is None else logits + bias).softmax(3)


def attend_plainly(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    """Do `attend` by two matrix products, which are compiled for each shape."""
    logits = (query * query.shape[3] ** -0.5) @ key.contiguous().mT
    return (logits if bias is None else logits.add_(bias.to(logits.dtype))).softmax(3) @ value


def attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    """Attend with (windows, heads, slots, size) tensors."""
    if not query.is_cpu:
        with sdpa_kernel(_GPU_KERNELS):
            return F.scaled_dot_product_attention(query, key, value, bias)
    # A CPU's kernel is faster in float32, casts included.
    with torch.autocast("cpu", enabled=False):
        bias = None if bias is None else bias.float()
        output = F.scaled_dot_product_attention(query.float(), key.float(), value.float(), bias)
    return output.to(value.dtype)
