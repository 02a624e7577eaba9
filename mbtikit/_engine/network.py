"""The base of every network, which batches, trains and predicts, and the pooling of states."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from mbtikit._core.messages import progress_bar
from mbtikit._core.ragged import offsets_of, ranges, runs_within
from mbtikit._engine.corpus import Corpus
from mbtikit._engine.devices import Hardware
from mbtikit._engine.layers import NO_DROPOUT, Arrays, Dropout, Weights, xavier, zeros
from mbtikit._engine.packing import PackedBatch

# Pooling builds a (bags, tokens) matrix, so a batch of very short bags is cut by count.
_MOST_BAGS_PER_BATCH = 128
# Fewer batches than this are made even in size and number, so that no worker waits long.
_FEW_BATCHES = 12


class Pooled(NamedTuple):
    """(bags, heads, width) weighted means, and the log of each one's total weight."""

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
    users = zip(pooled.vectors.split(sizes), pooled.log_mass.split(sizes), strict=True)
    return torch.stack([(mass.softmax(0)[..., None] * vectors).sum(0) for vectors, mass in users])


def head_arrays(rng: np.random.Generator, heads: int, classes: int, width: int) -> Arrays:
    return {
        "head.weight": xavier(rng, heads, classes, width),
        "head.bias": zeros(heads, classes),
        "standard.mean": zeros(heads, width),
        "standard.scale": zeros(heads, width) + 1,
    }


class Network:
    """A subclass pools each bag into vectors, which a linear head for each trait then reads."""

    is_recurrent = False
    #: A token's hidden units, over the layers that keep them for a backward pass.
    activations_per_token: int

    def __init__(self, arrays: Arrays, hardware: Hardware) -> None:
        self.hardware = hardware
        self.weights = Weights({name: hardware.tensor(a) for name, a in arrays.items()}, hardware)
        self.frozen = {"standard.mean", "standard.scale"}

    def pool(self, batch: PackedBatch, dropout: Dropout) -> Pooled:
        raise NotImplementedError

    def trained(self) -> list[torch.Tensor]:
        return [weight for name, weight in self.weights.items() if name not in self.frozen]

    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.trained(), learning_rate, fused=True)]

    @contextmanager
    def training_on(self, corpus: Corpus, verbose: bool) -> Iterator[None]:
        """Hold whatever speeds up repeated passes over `corpus`."""
        yield

    def decode(self, vectors: torch.Tensor, dropout: Dropout) -> torch.Tensor:
        """Turn users' pooled vectors into the heads' input."""
        return vectors

    def logits(self, vectors: torch.Tensor) -> torch.Tensor:
        """Turn (users, heads or 1, width) vectors into (users, heads, classes) logits."""
        weights = self.weights
        standard = (vectors - weights["standard.mean"]) / weights["standard.scale"]
        return torch.einsum("uhw,hcw->uhc", standard, weights["head.weight"]) + weights["head.bias"]

    def batches(
        self, corpus: Corpus, bags: list[np.ndarray], *, training: bool = False
    ) -> Iterator[tuple[slice, PackedBatch]]:
        budget = self.hardware.token_budget(self.activations_per_token, self.is_recurrent, training)
        sizes = np.array([corpus.lengths[bag].sum() for bag in bags])
        runs = list(runs_within(sizes, budget, _MOST_BAGS_PER_BATCH))
        if self.hardware.is_cpu and 1 < len(runs) < _FEW_BATCHES:
            count = 2 * math.ceil(sizes.sum() / budget / 2)
            middles = offsets_of(sizes)[:-1] + sizes / 2
            cuts = np.unique(np.searchsorted(middles, np.linspace(0, sizes.sum(), count + 1)))
            runs = [slice(start, stop) for start, stop in pairwise(cuts.tolist())]
        for run in runs:
            yield run, PackedBatch(corpus, bags[run], self.hardware)

    def backward(
        self,
        corpus: Corpus,
        bags: list[np.ndarray],
        dropout: Dropout,
        loss_of: Callable[[torch.Tensor, slice], torch.Tensor],
    ) -> torch.Tensor:
        """Sum ``loss_of(logits, run)`` over runs of `bags`, and accumulate its gradients."""
        trained = self.trained()

        def differentiate(task: tuple[slice, PackedBatch, Dropout]) -> tuple[torch.Tensor, ...]:
            run, batch, dropout = task
            with torch.enable_grad():
                with self.hardware.autocast():
                    vectors = self.pool(batch, dropout).vectors
                loss = loss_of(self.logits(self.decode(vectors, dropout)), run)
            return loss.detach(), *torch.autograd.grad(loss, trained, materialize_grads=True)

        batches = self.batches(corpus, bags, training=True)
        tasks = ((run, batch, dropout.fork()) for run, batch in batches)
        total = torch.zeros((), device=self.hardware.device)
        # Summing in the batches' order, whichever ends first, keeps a fit repeatable.
        for loss, *gradients in self.hardware.map(differentiate, tasks):
            total += loss
            for weight, gradient in zip(trained, gradients, strict=True):
                if weight.grad is None:
                    weight.grad = gradient.clone(memory_format=torch.contiguous_format)
                else:
                    weight.grad += gradient
        return total

    @torch.no_grad()
    def vectors(
        self, corpus: Corpus, progress: str | None = None, users: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the (heads or 1, width) vectors of `users`, or of all. `progress` names a bar."""
        bags_by_user = list(map(corpus.bags, range(len(corpus)) if users is None else users))
        bags = [bag for user_bags in bags_by_user for bag in user_bags]
        batches, parts = (batch for _, batch in self.batches(corpus, bags)), []
        with progress_bar(progress, len(bags)) as bar:
            for part in self.hardware.infer(partial(self.pool, dropout=NO_DROPOUT), batches):
                parts.append(part)
                bar.update(len(part.vectors))
        pooled = Pooled(*map(torch.cat, zip(*parts, strict=True)))
        bags_per_user = np.array([len(user_bags) for user_bags in bags_by_user])
        return self.decode(merge_bags(pooled, bags_per_user), NO_DROPOUT).float().cpu().numpy()

    @torch.no_grad()
    def user_logits(
        self, corpus: Corpus, users: np.ndarray, progress: str | None = None
    ) -> np.ndarray:
        vectors = self.hardware.tensor(self.vectors(corpus, progress, users))
        return self.logits(vectors).cpu().numpy()

    def arrays(self) -> Arrays:
        return {name: weight.detach().cpu().numpy() for name, weight in self.weights.items()}
