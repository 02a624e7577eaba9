"""Choose the device and the precision."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
import torch

# A CPU is fastest while a batch fits its cache; a GPU wants large batches.
_CPU_TOKENS = 4096
_GPU_TOKENS = 65536
# A recurrent layer holds one token of each window at a time, so it needs more windows.
_RECURRENT_FACTOR = 6
# Peak bytes of training for one token, hidden unit and trained layer, with room to spare.
_BYTES_PER_ACTIVATION = 192


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    @classmethod
    def choose(cls, device: str, precision: str, *, required: bool = True) -> Hardware:
        """An absent `device` is an error if `required`; else the best present one stands in."""
        # device_count() asks the driver, so it also counts GPUs that this torch cannot use.
        n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        gpus = [f"cuda:{index}" for index in range(n_gpus)]
        present = ["cuda", *gpus] * bool(gpus) + ["mps"] * torch.mps.is_available() + ["cpu"]
        if device not in ("auto", *present):
            problem = f"device={device!r} is not available to torch {torch.__version__} here"
            if required:
                raise ValueError(f"{problem}. Use device='auto' or device='cpu'.")
            warnings.warn(f"{problem}, so {present[0]!r} is used.", stacklevel=2)
        chosen = torch.device(device if device in present else present[0])
        fast = chosen.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return cls(chosen, precision == "bfloat16" or (precision == "auto" and fast))

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        # Models loaded with joblib's mmap_mode hold read-only arrays, which torch cannot share.
        tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return tensor.to(self.device, non_blocking=self.device.type == "cuda")

    def token_budget(self, activations_per_token: int, recurrent: bool = False) -> int:
        """Return how many tokens one pass may hold."""
        if self.is_cpu:
            return _CPU_TOKENS * (_RECURRENT_FACTOR if recurrent else 1)
        # Total, not free, memory: the batches must not depend on what else is running.
        memory = (
            torch.cuda.get_device_properties(self.device).total_memory
            if self.device.type == "cuda"
            else torch.mps.recommended_max_memory()
        )
        return min(_GPU_TOKENS, memory // (2 * _BYTES_PER_ACTIVATION * activations_per_token))
