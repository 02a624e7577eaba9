"""The training loop of every neural estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import torch
from torch.nn import functional as F

from mbtikit._core.estimator import draw_seed
from mbtikit._core.progress import progress_bar
from mbtikit.neural._corpus import Corpus
from mbtikit.neural._heads import Head
from mbtikit.neural._torch.networks.base import Network
from mbtikit.neural._torch.training.checkpoint import Checkpoint
from mbtikit.neural._torch.weights import Dropout

# The best epoch on fewer validation authors is just the luckiest.
_FEWEST_AUTHORS_TO_CHOOSE = 15
_WARM_UP_SHARE = 0.1
_LARGEST_GRADIENT_NORM = 1.0
# Keeps rounding noise small in features on which the training users hardly differ.
_LEAST_VARIANCE = 1e-5


@dataclass(frozen=True)
class Plan:
    max_epochs: int
    patience: int | None
    batch_size: int
    sampled_posts: int | None
    learning_rate: float
    schedule: str
    dropout: float
    head_init: str
    verbose: int


class Trainer:
    """Trains `network` in place on the `train` users, and leaves it at its best epoch."""

    def __init__(
        self,
        network: Network,
        corpus: Corpus,
        heads: list[Head],
        split: tuple[np.ndarray, np.ndarray],
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.corpus, self.heads = network, corpus, heads
        self.plan, self.rng = plan, rng
        self.train, self.validation = split
        hardware = network.hardware
        self._trained = [network.weights[name].requires_grad_() for name in network.trained_names()]
        self._optimizers = network.optimizers(plan.learning_rate)
        self._schedulers = [
            torch.optim.lr_scheduler.LambdaLR(optimizer, self._rate_factor)
            for optimizer in self._optimizers
        ]
        self._steppers: list[Any] = [*self._optimizers, *self._schedulers]
        self._generator = torch.Generator(hardware.device).manual_seed(draw_seed(rng))
        self._dropout = Dropout(plan.dropout, self._generator)
        self._labels = np.column_stack([head.rows.labels[self.train] for head in heads])
        self._loss_weights = np.column_stack([head.loss_weights(self.train) for head in heads])
        self.history: list[dict[str, Any]] = []
        self.best_epoch = 0
        self._best: dict[str, Any] = {}

    def _rate_factor(self, step: int) -> float:
        if self.plan.schedule == "constant":
            return 1.0
        steps = max(self.plan.max_epochs * -(-len(self.train) // self.plan.batch_size), 1)
        warm_up = max(_WARM_UP_SHARE * steps, 1)
        return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))

    def _progress(self, name: str) -> str | None:
        return name if self.plan.verbose else None

    def run(self, checkpoint: Checkpoint | None = None) -> None:
        if checkpoint and (state := checkpoint.load()):
            self._resume(state)
        with self.network.training_on(self.corpus, bool(self.plan.verbose)):
            while (epoch := self._next_epoch()) is not None:
                loss = self._train_epoch(epoch) if epoch else self._fit_probe()
                self._record(epoch, loss)
                self._keep_if_best(epoch)
                if checkpoint:
                    checkpoint.save(self._state())
        if self._best:
            self._restore(self._best["weights"])
        if checkpoint:
            checkpoint.remove()

    def _next_epoch(self) -> int | None:
        if not self.history:
            # A probe is a model already, so it competes as epoch 0.
            return 0 if self.plan.head_init == "probe" else 1
        last, patience = self.history[-1]["epoch"], self.plan.patience or np.inf
        return (
            last + 1 if last < self.plan.max_epochs and last - self.best_epoch < patience else None
        )

    def _keep_if_best(self, epoch: int) -> None:
        if self.heads[0].rows.take(self.validation).n_authors < _FEWEST_AUTHORS_TO_CHOOSE:
            self.best_epoch = epoch
        elif (score := self.history[-1]["validation_f1"]) >= self._best.get("score", 0):
            weights = [weight.detach().clone() for weight in self._trained]
            self._best = {"score": score, "weights": weights}
            self.best_epoch = epoch

    def fingerprint(self, settings: str) -> str:
        """Return a name for all that decides the result, before any training."""
        corpus, rows = self.corpus, [vars(head.rows) for head in self.heads]
        data = corpus.token_ids, corpus.window_offsets, corpus.user_offsets, self.train, rows
        hardware = self.network.hardware.device.type, self.network.hardware.bfloat16
        seed = repr(self.rng.bit_generator.state)
        return joblib.hash((settings, seed, data, self.network.arrays(), hardware))

    def _changing_weights(self) -> dict[str, torch.Tensor]:
        weights = self.network.weights.items()
        return {name: w for name, w in weights if w.requires_grad or name.startswith("standard.")}

    def _state(self) -> dict[str, Any]:
        return {
            "weights": self._changing_weights(),
            "steppers": [part.state_dict() for part in self._steppers],
            "generators": (self.rng.bit_generator.state, self._generator.get_state()),
            "progress": (self.history, self.best_epoch, self._best),
        }

    @torch.no_grad()
    def _resume(self, state: dict[str, Any]) -> None:
        for name, weight in self._changing_weights().items():
            weight.copy_(state["weights"][name])
        for part, saved in zip(self._steppers, state["steppers"], strict=True):
            part.load_state_dict(saved)
        self.rng.bit_generator.state = state["generators"][0]
        self._generator.set_state(state["generators"][1])
        self.history, self.best_epoch, self._best = state["progress"]

    @torch.no_grad()
    def _restore(self, weights: list[torch.Tensor]) -> None:
        for weight, best in zip(self._trained, weights, strict=True):
            weight.copy_(best)

    @torch.no_grad()
    def _fit_probe(self) -> float:
        """Start the heads from logistic regressions on the untrained network's vectors."""
        vectors = self.network.user_vectors(self.corpus, self.train, self._progress("probe"))
        _require_finite(vectors, "The untrained network's output")
        weights = self.network.weights
        mean = vectors.mean(dim=0)
        scale = (vectors.var(dim=0, correction=0) + _LEAST_VARIANCE).sqrt()
        weights["standard.mean"].copy_(mean)
        weights["standard.scale"].copy_(scale)
        standard = ((vectors - mean) / scale).expand(-1, len(self.heads), -1).cpu().numpy()
        for index, head in enumerate(self.heads):
            weight, bias = head.probe(standard[:, index].astype(np.float64), self.train, self.rng)
            weights["head.weight"][index].copy_(torch.from_numpy(weight))
            weights["head.bias"][index].copy_(torch.from_numpy(bias))
        logits = self.network.logits(vectors).cpu().numpy()
        return float(np.mean([h.loss(logits[:, i], self.train) for i, h in enumerate(self.heads)]))

    def _train_epoch(self, epoch: int) -> float:
        order, total = self.rng.permutation(len(self.train)), 0.0
        name = self._progress(f"epoch {epoch}/{self.plan.max_epochs}")
        with progress_bar(name, len(order)) as bar:
            for start in range(0, len(order), self.plan.batch_size):
                rows = order[start : start + self.plan.batch_size]
                total += self.step(rows) * len(rows)
                bar.set_postfix(loss=f"{total / (start + len(rows)):.3f}", refresh=False)
                bar.update(len(rows))
        return total / len(order)

    def step(self, rows: np.ndarray) -> float:
        """Take one optimiser step on ``train[rows]``, in as many passes as memory requires."""
        network, hardware = self.network, self.network.hardware
        bags = [self.corpus.sample(u, self.plan.sampled_posts, self.rng) for u in self.train[rows]]
        labels = hardware.tensor(self._labels[rows])
        shares = hardware.tensor((self._loss_weights[rows] / labels.numel()).astype(np.float32))

        def loss_of(logits: torch.Tensor, run: slice) -> torch.Tensor:
            losses = F.cross_entropy(logits.transpose(1, 2), labels[run], reduction="none")
            return (losses * shares[run]).sum()

        total = network.backward(self.corpus, bags, self._dropout, loss_of)
        norm = torch.nn.utils.clip_grad_norm_(self._trained, _LARGEST_GRADIENT_NORM)
        _require_finite(total + norm, "The training loss")
        for optimizer, scheduler in zip(self._optimizers, self._schedulers, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
        return total.item()

    def _record(self, epoch: int, loss: float) -> None:
        """Add an epoch to the history."""
        record: dict[str, Any] = {"epoch": epoch, "train_loss": loss}
        self.history.append(record)
        if not len(self.validation):
            return
        users = self.validation
        logits = self.network.user_logits(self.corpus, users, self._progress("validation"))
        _require_finite(torch.from_numpy(logits), "The validation loss")
        by_head = list(zip(self.heads, logits.swapaxes(0, 1), strict=True))
        scores = {f"validation_f1_{head.name}": head.macro_f1(z, users) for head, z in by_head}
        record["validation_loss"] = float(np.mean([head.loss(z, users) for head, z in by_head]))
        record["validation_f1"] = float(np.mean(list(scores.values())))
        if len(scores) > 1:
            record.update(scores)


def _require_finite(values: torch.Tensor, what: str) -> None:
    if not values.isfinite().all():
        raise FloatingPointError(
            f"{what} is not finite. Lower learning_rate, try precision='float32', or check the "
            "pretrained weights."
        )
