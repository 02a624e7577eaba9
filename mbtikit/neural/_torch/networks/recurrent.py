"""Recurrent layers over windows of near lengths."""

import threading

import numpy as np
import torch
from torch import nn

from mbtikit.neural._torch.packing import PackedBatch, split_blocks
from mbtikit.neural._torch.weights import Arrays, Weights, xavier, zeros

_GATES: dict[type, int] = {nn.LSTM: 4, nn.GRU: 3}
_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
# A GPU pays for each step in sequence, and hardly for padding.
_GPU_LENGTH_STEP = 128
# torch has one precision for all threads, so two at once could restore it wrongly.
_SETTING_PRECISION = threading.Lock()


def recurrent_arrays(
    rng: np.random.Generator, kind: type, name: str, inputs: int, width: int
) -> Arrays:
    gates = _GATES[kind]
    values = [xavier(rng, gates, width, size).reshape(-1, size) for size in (inputs, width)]
    values += [zeros(gates * width), zeros(gates * width)]
    return {f"{name}.{part}": value for part, value in zip(_PARTS, values, strict=True)}


class RecurrentLayer:
    """One forward layer, so that padding on the right cannot reach a real step."""

    def __init__(self, kind: type, weights: Weights, name: str) -> None:
        sizes = (weights[f"{name}.{part}"].shape[1] for part in _PARTS[:2])
        # On the meta device, nothing is drawn from the global generator.
        self._module = kind(*sizes, device="meta")
        for part in _PARTS:
            weight = nn.Parameter(weights[f"{name}.{part}"], requires_grad=False)
            weights[f"{name}.{part}"] = weight
            setattr(self._module, f"{part}_l0", weight)
        self._module.flatten_parameters()

    def __call__(self, steps: torch.Tensor) -> torch.Tensor:
        """Turn (length, sequences, inputs) into (length, sequences, width), in full float32."""
        with torch.autocast(steps.device.type, enabled=False):
            if not steps.is_cuda:
                return self._module(steps.float())[0]
            # cuDNN rounds to TF32 by default. Its own flags() would reset the user's other flags.
            with _SETTING_PRECISION, torch.backends.flags(fp32_precision="ieee"):
                return self._module(steps.float())[0]


class Blocks:
    """A batch's windows as (length, windows) blocks, padded by less than `length_step`."""

    def __init__(self, batch: PackedBatch, length_step: int) -> None:
        hardware = batch.hardware
        buckets = batch.buckets_within(length_step if hardware.is_cpu else _GPU_LENGTH_STEP)
        slots = [batch.slot_rows(bucket) for bucket in buckets]
        self._shapes = [(bucket.length, bucket.size) for bucket in buckets]
        #: The token row of each slot.
        self.rows = hardware.tensor(np.concatenate([rows.T for rows, _ in slots], axis=None))
        #: For each block, which slots are not padding.
        self.real = [hardware.tensor(real.T[..., None]) for _, real in slots]

    def split(self, slots: torch.Tensor) -> list[torch.Tensor]:
        return split_blocks(slots, self._shapes)
