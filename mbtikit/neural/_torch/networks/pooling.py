"""Pool rows into one vector for each bag and head, and bags into users."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from mbtikit._core.ragged import offsets_of, ranges
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.weights import Arrays, Weights, xavier, zeros


class Pooled(NamedTuple):
    """(bags, heads, width) weighted means, and the log of the weight behind each."""

    vectors: torch.Tensor
    log_mass: torch.Tensor


def attention_arrays(rng: np.random.Generator, name: str, heads: int, width: int) -> Arrays:
    """Return the weights of an attention that starts uniform."""
    return {
        f"{name}.project.weight": xavier(rng, width, width),
        f"{name}.score.weight": zeros(heads, width),
    }


def attention_logits(rows: torch.Tensor, weights: Weights, name: str) -> torch.Tensor:
    """Return (rows, heads) scores: equations 7 and 8, before the softmax."""
    return weights.linear(f"{name}.score", weights.linear(f"{name}.project", rows).tanh())


def pool(rows: torch.Tensor, bag: torch.Tensor, n_bags: int, logits: torch.Tensor | None) -> Pooled:
    """Average each bag's rows, weighted by the softmax of `logits` (equation 9) or equally."""
    # A user's vector differs from the next one's by less than bfloat16 can hold.
    with torch.autocast(rows.device.type, enabled=False):
        scores = rows.new_zeros(1, len(rows)) if logits is None else logits.T
        outside = bag != torch.arange(n_bags, device=bag.device)[:, None, None]
        scores = scores.float().masked_fill(outside, -torch.inf)
        return Pooled(scores.softmax(dim=2) @ rows.float(), scores.logsumexp(dim=2))


def pool_windows(
    states: torch.Tensor, batch: PackedBatch, pooling: str, skipped: int
) -> torch.Tensor:
    """Pool each window's states after the first `skipped`, but always its last."""
    sizes = np.maximum(batch.lengths - skipped, 1)
    tensor = batch.hardware.tensor
    if pooling in ("first", "last"):
        return states[tensor(batch.offsets[1:] - (sizes if pooling == "first" else 1))]
    rows, starts = ranges(batch.offsets[1:] - sizes, sizes), offsets_of(sizes)[:-1]
    if pooling != "weighted_mean":
        mode = "max" if pooling == "max" else "mean"
        return F.embedding_bag(tensor(rows), states, tensor(starts), mode=mode)
    places = ranges(batch.lengths - sizes + 1, sizes)
    shares = tensor((places / np.add.reduceat(places, starts).repeat(sizes)).astype(np.float32))
    return F.embedding_bag(
        tensor(rows), states, tensor(starts), mode="sum", per_sample_weights=shares
    )


def merge_bags(pooled: Pooled, bags_per_user: np.ndarray) -> torch.Tensor:
    """Return each user's vectors, just as if all their bags had been pooled at once."""
    if len(bags_per_user) == len(pooled.vectors):
        return pooled.vectors
    sizes = bags_per_user.tolist()
    return torch.stack(
        [
            (log_mass.softmax(dim=0)[..., None] * vectors).sum(dim=0)
            for vectors, log_mass in zip(
                pooled.vectors.split(sizes), pooled.log_mass.split(sizes), strict=True
            )
        ]
    )
