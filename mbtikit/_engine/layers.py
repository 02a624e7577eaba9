"""Dense layers, attention, dropout, and the named weights of a network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from mbtikit._engine.devices import Hardware

# cuDNN's kernel is left out: it compiles anew for every shape, and ours rarely repeat.
_GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Below this many multiplications, setting oneDNN up costs more than it saves.
_LEAST_WORK_FOR_ONEDNN = 10_000_000

Arrays = dict[str, np.ndarray]


@dataclass(eq=False)
class Linear:
    """A dense layer. Weights that are not being trained are cast once, on first use."""

    weight: torch.Tensor
    bias: torch.Tensor | None
    hardware: Hardware
    transposed: bool = False

    def _cast(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        dtype = self.hardware.dtype
        weight = self.weight.T.contiguous() if self.transposed else self.weight
        return weight.to(dtype), None if self.bias is None else self.bias.to(dtype)

    _cast_once = cached_property(lambda self: self._cast())

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        weight, bias = self._cast() if self.weight.requires_grad else self._cast_once
        rows = inputs.to(weight.dtype).reshape(-1, weight.shape[1])
        padded = with_spare_rows(rows, self.hardware)
        is_large = padded.numel() * len(weight) >= _LEAST_WORK_FOR_ONEDNN
        multiply = _convolve if is_large and self.hardware.prefers_convolution else F.linear
        outputs = multiply(padded, weight, bias)
        # Even a slice of everything would cost a copy in the backward pass.
        outputs = outputs if padded is rows else outputs[: len(rows)]
        return outputs.reshape(*inputs.shape[:-1], len(weight))


def _convolve(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """Do `F.linear` as a 1x1 convolution, with the rows as one line of pixels, channels last."""
    pixels = rows[None, None].permute(0, 3, 1, 2)
    # Dilation changes nothing here, but without it torch avoids oneDNN when it has one thread.
    output = F.conv2d(pixels, weight[..., None, None], bias, dilation=(2, 1))
    return output.permute(0, 2, 3, 1).flatten(0, 2)


def with_spare_rows(rows: torch.Tensor, hardware: Hardware) -> torch.Tensor:
    spare = hardware.rows_for(len(rows)) - len(rows)
    return F.pad(rows, (0, 0, 0, spare)) if spare else rows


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


class Weights(dict[str, torch.Tensor]):
    """Tensors by name, on their device."""

    def __init__(self, tensors: dict[str, torch.Tensor], hardware: Hardware) -> None:
        super().__init__(tensors)
        self.hardware = hardware
        self._linears: dict[str, Linear] = {}

    def under(self, prefix: str) -> Weights:
        """Return the tensors whose names start with `prefix`, named without it."""
        names = [name for name in self if name.startswith(prefix)]
        return Weights({name.removeprefix(prefix): self[name] for name in names}, self.hardware)

    def linear(self, name: str, rows: torch.Tensor) -> torch.Tensor:
        if name not in self._linears:
            weight, bias = self[f"{name}.weight"], self.get(f"{name}.bias")
            self._linears[name] = Linear(weight, bias, self.hardware)
        return self._linears[name](rows)


def xavier(rng: np.random.Generator, *shape: int) -> np.ndarray:
    bound = np.sqrt(6 / sum(shape[-2:]))
    return rng.uniform(-bound, bound, shape).astype(np.float32)


def zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)


@dataclass(frozen=True)
class Dropout:
    """Dropout from a private generator; torch's own would use the global one."""

    rate: float = 0.0
    generator: torch.Generator | None = None

    def fork(self) -> Dropout:
        """Return dropout for one batch, whose draws do not depend on those that run beside it."""
        if not self.rate or self.generator is None or self.generator.device.type != "cpu":
            return self
        seed = torch.randint(2**62, (), generator=self.generator)
        return Dropout(self.rate, torch.Generator().manual_seed(int(seed)))

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        if not self.rate:
            return rows
        kept = torch.empty_like(rows).bernoulli_(1 - self.rate, generator=self.generator)
        return rows * kept.div_(1 - self.rate)


NO_DROPOUT = Dropout()
