"""Train a network an epoch at a time, keep its best weights, and checkpoint it."""

import hashlib
import io
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from torch.nn import functional as F
from torch.optim.lr_scheduler import LambdaLR

from mbtikit._core.calibration_fit import best_cutoff, log_loss
from mbtikit._core.estimator import draw_seed
from mbtikit._core.files import write_atomically
from mbtikit._core.messages import progress_bar
from mbtikit._core.rows import ClassWeight, Rows, TraitWeight, weights_by_trait
from mbtikit._core.scoring import macro_f1, outcomes
from mbtikit._core.target import Target
from mbtikit._engine.corpus import Corpus
from mbtikit._engine.layers import Arrays, Dropout
from mbtikit._engine.network import Network

# The file starts with a digest of the rest, because torch.load checks no tensor's bytes.
_DIGEST_BYTES = hashlib.sha256().digest_size
# With fewer validation authors than this, the best epoch is just the luckiest.
_FEWEST_AUTHORS_TO_CHOOSE = 15
_WARM_UP_SHARE = 0.1
_LARGEST_GRADIENT_NORM = 1.0
# On n users, two equally good models differ in macro-F1 by about _F1_NOISE / sqrt(n).
_F1_NOISE = 0.2


@dataclass(frozen=True)
class HeadTarget:
    """What one output head is to learn: a trait, or one set of labels."""

    name: str
    n_classes: int
    rows: Rows
    class_weight: TraitWeight

    def loss_weights(self, users: np.ndarray) -> np.ndarray:
        """Return the weights of `users`, with the classes equalised among them alone."""
        weights = self.rows.take(users).class_weights(self.class_weight)
        return weights / (weights.mean() or 1)

    def macro_f1(self, logits: np.ndarray, users: np.ndarray) -> float:
        rows, predicted = self.rows.take(users), logits.argmax(axis=1)
        if self.n_classes == 2 and self.class_weight == "auto":
            scores = logits[:, 1] - logits[:, 0]
            predicted = scores > best_cutoff(scores, rows.labels, rows)
        tallies = outcomes(rows.labels, predicted, self.n_classes)
        return float(macro_f1(np.tensordot(rows.weights, tallies, 1)))

    def loss(self, logits: np.ndarray, users: np.ndarray) -> float:
        return log_loss(logits, self.rows.labels[users], self.loss_weights(users))


def head_targets(target: Target, rows: Rows, class_weight: ClassWeight) -> list[HeadTarget]:
    traits = target.names, target.answers, target.matrix.T, weights_by_trait(class_weight, target)
    return [
        HeadTarget(name, len(answers), rows.relabel(codes), weight)
        for name, answers, codes, weight in zip(*traits, strict=True)
    ]


class Checkpoint:
    """The state of an unfinished fit, in a file. Without a path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self._path = path and path.expanduser()
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)

    def load(self) -> dict[str, Any] | None:
        if not (self._path and self._path.exists()):
            return None
        with self._path.open("rb") as file:
            digest, content = file.read(_DIGEST_BYTES), file.read()
        if hashlib.sha256(content).digest() != digest:
            raise OSError(f"The checkpoint {self._path} is damaged. Delete it.")
        return torch.load(io.BytesIO(content), "cpu", weights_only=True)

    def save(self, state: dict[str, Any]) -> None:
        if self._path:
            torch.save(state, buffer := io.BytesIO())
            content = buffer.getbuffer()
            write_atomically(self._path, hashlib.sha256(content).digest() + content)

    def remove(self) -> None:
        # A process killed while saving leaves a partial file beside the last whole one.
        for path in self._path.parent.glob(f"*{self._path.name}*") if self._path else ():
            path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Plan:
    """The estimator's settings for training."""

    max_epochs: int
    patience: int | None
    batch_size: int
    sampled_posts: int | None
    learning_rate: float
    schedule: str
    dropout: float
    verbose: int

    @classmethod
    def of(cls, estimator: object) -> Plan:
        # A grid of NumPy numbers would put objects in a checkpoint that it cannot safely load.
        return cls(**{f.name: np.asarray(getattr(estimator, f.name)).item() for f in fields(cls)})


class Trainer:
    """The optimiser, the history and the best weights so far of a `network` in training."""

    def __init__(
        self,
        network: Network,
        corpus: Corpus,
        heads: list[HeadTarget],
        split: tuple[np.ndarray, np.ndarray],
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.corpus, self.heads = network, corpus, heads
        self.plan, self.rng = plan, rng
        self.train, self.validation = split
        self._trained = [weight.requires_grad_() for weight in network.trained()]
        optimizers = network.optimizers(plan.learning_rate)
        schedulers = [LambdaLR(optimizer, self._rate_factor) for optimizer in optimizers]
        self._steppers: list[Any] = [*optimizers, *schedulers]
        self._generator = torch.Generator(network.hardware.device).manual_seed(draw_seed(rng))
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

    def _last_epoch(self) -> int:
        return self.history[-1]["epoch"] if self.history else 0

    def has_epochs_left(self) -> bool:
        last, patience = self._last_epoch(), self.plan.patience or np.inf
        return last < self.plan.max_epochs and last - self.best_epoch < patience

    def run_epoch(self) -> None:
        """Train on every user once, score the validation users, and note the weights if best."""
        epoch = self._last_epoch() + 1
        self._record(epoch, self._train_epoch(epoch))
        self._keep_if_best(epoch)

    def restore_best(self) -> None:
        if self._best:
            self._restore(self._best["weights"])

    def _keep_if_best(self, epoch: int) -> None:
        n_authors = self.heads[0].rows.take(self.validation).n_authors
        if n_authors < _FEWEST_AUTHORS_TO_CHOOSE:
            self.best_epoch = epoch
        elif (score := self.history[-1]["validation_f1"]) >= self._best.get("score", 0):
            # A kept probe is refitted on all users, so an epoch must beat it by more than noise.
            score += 0 if epoch else _F1_NOISE / n_authors**0.5
            weights = [weight.detach().clone() for weight in self._trained]
            self._best = {"score": score, "weights": weights}
            self.best_epoch = epoch

    def fingerprint(self, settings: str) -> str:
        """Hash all that decides the result, so that folds can share a checkpoint folder."""
        corpus, rows = self.corpus, [vars(head.rows) for head in self.heads]
        data = corpus.token_ids, corpus.window_offsets, corpus.user_offsets, self.train, rows
        hardware = self.network.hardware.device.type, self.network.hardware.bfloat16
        seed = repr(self.rng.bit_generator.state)
        return joblib.hash((settings, seed, data, self.network.arrays(), hardware))

    def state(self) -> dict[str, Any]:
        return {
            "weights": self._trained,
            "steppers": [part.state_dict() for part in self._steppers],
            "generators": (self.rng.bit_generator.state, self._generator.get_state()),
            "progress": (self.history, self.best_epoch, self._best),
        }

    def resume(self, state: dict[str, Any]) -> None:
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
    def start_from(self, heads: Arrays, vectors: np.ndarray) -> None:
        """Set the first `heads`, and record them as epoch 0, given every user's vector."""
        for name, array in heads.items():
            self.network.weights[name].copy_(torch.from_numpy(array))
        logits = self.network.logits(self.network.hardware.tensor(vectors)).cpu().numpy()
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
        require_finite((total + norm).item(), "The training loss")
        for stepper in self._steppers:
            stepper.step()
        for weight in self._trained:
            weight.grad = None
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
        require_finite(logits, "The validation loss")
        by_head = list(zip(self.heads, logits.swapaxes(0, 1), strict=True))
        scores = {f"validation_f1_{head.name}": head.macro_f1(z, users) for head, z in by_head}
        record["validation_loss"] = float(np.mean([head.loss(z, users) for head, z in by_head]))
        record["validation_f1"] = float(np.mean(list(scores.values())))
        if len(scores) > 1:
            record.update(scores)


def require_finite(values: np.ndarray | float, what: str) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError(
            f"{what} is not finite. Lower learning_rate, try precision='float32', or check the "
            "pretrained weights."
        )
