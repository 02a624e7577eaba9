"""The training loop of every neural estimator."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
from mbtikit.neural._torch.weights import Arrays, Dropout

# The best epoch on fewer validation authors is just the luckiest.
_FEWEST_AUTHORS_TO_CHOOSE = 15
_WARM_UP_SHARE = 0.1
_LARGEST_GRADIENT_NORM = 1.0
# Macro-F1 on n users differs by about this over the root of n between two equally good models.
_F1_NOISE = 0.2


@dataclass(frozen=True)
class Plan:
    max_epochs: int
    patience: int | None
    batch_size: int
    sampled_posts: int | None
    learning_rate: float
    schedule: str
    dropout: float
    verbose: int


class Trainer:
    """Trains `network` in place on the `train` users, and leaves it at its best epoch."""

    #: If set, takes every user's vector from the untrained network and returns the first heads.
    #: That model is epoch 0.
    probe: Callable[[np.ndarray], Arrays] | None = None
    #: If set, runs each epoch by calling its argument, and says whether to stop after it.
    supervisor: Callable[[Callable[[], None]], bool] | None = None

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
        state = checkpoint and checkpoint.load()
        with self.network.training_on(self.corpus, bool(self.plan.verbose)):
            if self.probe:
                self._start_from(self.probe)
            if state:
                self._resume(state)
            while self._has_epochs_left():
                run_epoch = partial(self._run_epoch, checkpoint)
                if (self.supervisor or operator.call)(run_epoch):
                    break
        if self._best:
            self._restore(self._best["weights"])
        if checkpoint:
            checkpoint.remove()

    def _last_epoch(self) -> int:
        return self.history[-1]["epoch"] if self.history else 0

    def _has_epochs_left(self) -> bool:
        last, patience = self._last_epoch(), self.plan.patience or np.inf
        return last < self.plan.max_epochs and last - self.best_epoch < patience

    def _run_epoch(self, checkpoint: Checkpoint | None) -> None:
        epoch = self._last_epoch() + 1
        self._record(epoch, self._train_epoch(epoch))
        self._keep_if_best(epoch)
        if checkpoint:
            checkpoint.save(self._state())

    def _keep_if_best(self, epoch: int) -> None:
        n_authors = self.heads[0].rows.take(self.validation).n_authors
        if n_authors < _FEWEST_AUTHORS_TO_CHOOSE:
            self.best_epoch = epoch
        elif (score := self.history[-1]["validation_f1"]) >= self._best.get("score", 0):
            # A probe's heads and cut-offs can learn from all users, so luck must not displace it.
            score += 0 if epoch else _F1_NOISE / n_authors**0.5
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

    def _state(self) -> dict[str, Any]:
        return {
            "weights": self._trained,
            "steppers": [part.state_dict() for part in self._steppers],
            "generators": (self.rng.bit_generator.state, self._generator.get_state()),
            "progress": (self.history, self.best_epoch, self._best),
        }

    @torch.no_grad()
    def _resume(self, state: dict[str, Any]) -> None:
        self._restore(state["weights"])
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
    def _start_from(self, probe: Callable[[np.ndarray], Arrays]) -> None:
        everyone = np.arange(len(self.corpus))
        vectors = self.network.user_vectors(self.corpus, everyone, self._progress("probe"))
        _require_finite(vectors, "The untrained network's output")
        for name, array in probe(vectors.float().cpu().numpy()).items():
            self.network.weights[name].copy_(torch.from_numpy(array))
        logits = self.network.logits(vectors).cpu().numpy()
        losses = [h.loss(logits[self.train, i], self.train) for i, h in enumerate(self.heads)]
        self._record(0, float(np.mean(losses)), logits[self.validation])
        self._keep_if_best(0)

    def _train_epoch(self, epoch: int) -> float:
        order, total = self.rng.permutation(len(self.train)), 0.0
        name = self._progress(f"epoch {epoch}/{self.plan.max_epochs}")
        f1 = self.history[-1].get("validation_f1") if self.history else None
        shown = {} if f1 is None else {"validation_f1": f"{f1:.3f}"}
        with progress_bar(name, len(order)) as bar:
            for start in range(0, len(order), self.plan.batch_size):
                rows = order[start : start + self.plan.batch_size]
                total += self.step(rows) * len(rows)
                bar.set_postfix(loss=f"{total / (start + len(rows)):.3f}", **shown, refresh=False)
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

    def _record(self, epoch: int, loss: float, logits: np.ndarray | None = None) -> None:
        """Add an epoch to the history. `logits` are the validation users', if already known."""
        record: dict[str, Any] = {"epoch": epoch, "train_loss": loss}
        self.history.append(record)
        if not len(self.validation):
            return
        users = self.validation
        if logits is None:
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
