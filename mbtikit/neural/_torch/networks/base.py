"""What the training loop and prediction need of an architecture."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from mbtikit._core.progress import progress_bar
from mbtikit._core.ragged import offsets_of, runs_within
from mbtikit.neural._corpus import Corpus
from mbtikit.neural._torch.devices import Hardware
from mbtikit.neural._torch.networks.pooling import Pooled, merge_bags
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.weights import NO_DROPOUT, Arrays, Dropout, Weights, xavier, zeros

# Pooling builds a (bags, tokens) matrix, so a batch of very short bags is cut by count.
_MOST_BAGS_PER_BATCH = 128
# Among fewer batches than this, an odd or a large one would leave a worker idle for long.
_FEW_BATCHES = 12


def head_arrays(rng: np.random.Generator, heads: int, classes: int, width: int) -> Arrays:
    return {
        "head.weight": xavier(rng, heads, classes, width),
        "head.bias": zeros(heads, classes),
        "standard.mean": zeros(heads, width),
        "standard.scale": zeros(heads, width) + 1,
    }


def _even_runs(sizes: np.ndarray, count: int) -> list[slice]:
    """Cut items into at most `count` runs of about the same total size."""
    middles = offsets_of(sizes)[:-1] + sizes / 2
    cuts = np.unique(np.searchsorted(middles, np.linspace(0, sizes.sum(), count + 1)))
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]


class Network:
    """Bags of windows in, a vector for each head out, then a linear layer a head."""

    is_recurrent = False

    def __init__(self, arrays: Arrays, hardware: Hardware) -> None:
        self.hardware = hardware
        self.weights = Weights({name: hardware.tensor(a) for name, a in arrays.items()}, hardware)

    def pool(self, batch: PackedBatch, dropout: Dropout) -> Pooled:
        raise NotImplementedError

    def activations_per_token(self) -> int:
        """Return the hidden units a token, over the layers that keep them for a backward pass."""
        raise NotImplementedError

    def trained_names(self) -> list[str]:
        return [name for name in self.weights if not name.startswith("standard.")]

    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        trained = [self.weights[name] for name in self.trained_names()]
        return [torch.optim.Adam(trained, learning_rate, fused=True)]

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
        budget = self.hardware.token_budget(
            self.activations_per_token(), self.is_recurrent, training
        )
        sizes = corpus.sizes(bags)
        runs = list(runs_within(sizes, budget, _MOST_BAGS_PER_BATCH))
        if self.hardware.is_cpu and 1 < len(runs) < _FEW_BATCHES:
            runs = _even_runs(sizes, 2 * math.ceil(sizes.sum() / budget / 2))
        for run in runs:
            yield run, PackedBatch(corpus, bags[run], self.hardware)

    def backward(
        self,
        corpus: Corpus,
        bags: list[np.ndarray],
        dropout: Dropout,
        loss_of: Callable[[torch.Tensor, slice], torch.Tensor],
    ) -> torch.Tensor:
        """Add up ``loss_of(logits, run)`` over runs of `bags`, and its gradients in the weights."""
        trained = [self.weights[name] for name in self.trained_names()]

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

    def pool_bags(self, corpus: Corpus, bags: list[np.ndarray]) -> Iterator[Pooled]:
        """Pool one run of `bags` after another, without gradients."""
        batches = (batch for _, batch in self.batches(corpus, bags))
        return self.hardware.infer(partial(self.pool, dropout=NO_DROPOUT), batches)

    @torch.no_grad()
    def user_vectors(
        self, corpus: Corpus, users: np.ndarray, progress: str | None = None
    ) -> torch.Tensor:
        """Read every window of `users`, showing a bar named `progress` if one is given."""
        bags_by_user = [corpus.bags(user) for user in users]
        bags = [bag for user_bags in bags_by_user for bag in user_bags]
        parts = []
        with progress_bar(progress, len(bags)) as bar:
            for part in self.pool_bags(corpus, bags):
                parts.append(part)
                bar.update(len(part.vectors))
        pooled = Pooled(*map(torch.cat, zip(*parts, strict=True)))
        bags_per_user = np.array([len(user_bags) for user_bags in bags_by_user])
        return self.decode(merge_bags(pooled, bags_per_user), NO_DROPOUT)

    @torch.no_grad()
    def user_logits(
        self, corpus: Corpus, users: np.ndarray, progress: str | None = None
    ) -> np.ndarray:
        return self.logits(self.user_vectors(corpus, users, progress)).cpu().numpy()

    def arrays(self) -> Arrays:
        return {name: weight.detach().cpu().numpy() for name, weight in self.weights.items()}
