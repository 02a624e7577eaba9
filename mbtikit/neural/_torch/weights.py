"""Networks here are functions of named tensors, so that a model saves as named arrays."""

from dataclasses import dataclass

import numpy as np
import torch

from mbtikit.neural._torch.devices import Hardware
from mbtikit.neural._torch.kernels import Linear

Arrays = dict[str, np.ndarray]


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
