"""Networks here are functions of named tensors, so that a model saves as named arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

Arrays = dict[str, np.ndarray]
Tensors = dict[str, torch.Tensor]


def with_prefix(weights: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


def linear(rows: torch.Tensor, weights: Tensors, name: str) -> torch.Tensor:
    return F.linear(rows, weights[f"{name}.weight"], weights.get(f"{name}.bias"))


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

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        if not self.rate:
            return rows
        kept = torch.empty_like(rows).bernoulli_(1 - self.rate, generator=self.generator)
        return rows * kept.div_(1 - self.rate)


NO_DROPOUT = Dropout()
