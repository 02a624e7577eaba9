"""The scikit-learn side of every neural estimator."""

# Annotations stay unpostponed: a subclass in another file could not resolve those of its fields.

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from mbtikit._core import rules
from mbtikit._core.calibration import Calibration, Scores
from mbtikit._core.calibration_fit import fit_calibration
from mbtikit._core.class_weights import ClassWeight, prior_log_odds
from mbtikit._core.classifier import TraitClassifier
from mbtikit._core.estimator import RandomState, fit_method, random_generator
from mbtikit._core.ragged import owners_of
from mbtikit._core.rows import Rows, training_set
from mbtikit._core.target import Target
from mbtikit._core.trials import Trials
from mbtikit._core.users import Users, UsersLike, check_users
from mbtikit.neural._corpus import Corpus
from mbtikit.neural._heads import Head, heads_of
from mbtikit.text._masking import Mask
from mbtikit.text._model import TextModel
from mbtikit.text._scripts import scripts_in

if TYPE_CHECKING:
    from mbtikit.neural._torch.devices import Hardware
    from mbtikit.neural._torch.networks.base import Network
    from mbtikit.neural._torch.training.checkpoint import Checkpoint
    from mbtikit.neural._torch.training.trainer import Trainer
    from mbtikit.neural._torch.weights import Arrays

DEVICE = rules.Rule(
    "'auto', 'cpu', 'mps', 'cuda' or a numbered GPU such as 'cuda:1'",
    lambda value: isinstance(value, str) and bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value)),
)
FOLDER = rules.instance_of("a folder", str, os.PathLike) | rules.NONE
Precision = Literal["auto", "float32", "bfloat16"]
PRECISION = rules.one_of(*get_args(Precision))


@contextmanager
def advice_on_gpu_memory() -> Iterator[None]:
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            "The GPU ran out of memory. Stop other programs that use it; or lower sampled_posts, "
            "max_posts or max_length; or freeze more layers; or use device='cpu'."
        ) from error


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralClassifier(TraitClassifier, TextModel):
    """A head for each trait, trained jointly, if y is types or a table; else one head.

    A subclass supplies the starting weights, the tokens and the network. It is a dataclass too,
    so that it lists only the parameters that it adds or gives other defaults.
    """

    _bytes_per_chunk = 1_000_000
    _rules = {
        "max_posts": rules.integer(1) | rules.NONE,
        "max_length": rules.integer(3),
        "truncate": rules.BOOLEAN,
        "max_epochs": rules.integer(0),
        "patience": rules.integer(1) | rules.NONE,
        "batch_size": rules.integer(1),
        "sampled_posts": rules.integer(1) | rules.NONE,
        "learning_rate": rules.POSITIVE,
        "schedule": rules.one_of("linear", "constant"),
        "dropout": rules.FRACTION,
        "head_init": rules.one_of("probe", "random"),
        "class_weight": rules.CLASS_WEIGHT,
        "validation_fraction": rules.FRACTION | rules.NONE,
        "checkpoint_dir": FOLDER,
        "device": DEVICE,
        "precision": PRECISION,
        "random_state": rules.RANDOM_STATE,
        "verbose": rules.VERBOSE,
    }

    max_posts: int | None = None
    max_length: int = 70
    truncate: bool = False
    max_epochs: int = 4
    patience: int | None = 3
    batch_size: int = 16
    sampled_posts: int | None = 16
    learning_rate: float = 2e-5
    schedule: Literal["linear", "constant"] = "linear"
    dropout: float = 0.0
    head_init: Literal["probe", "random"] = "probe"
    class_weight: ClassWeight = "auto"
    validation_fraction: float | None = 0.1
    mask: Mask = "types"
    types: Sequence[str] | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None
    device: str = "auto"
    precision: Precision = "auto"
    random_state: RandomState = 0
    verbose: int = 1

    def _start(self, users: Users, heads: list[Head], rng: np.random.Generator) -> "Arrays":
        """Store, as plain data, what `_corpus` and `_network` need; return the first weights."""
        raise NotImplementedError

    def _corpus(self, users: Users) -> Corpus:
        raise NotImplementedError

    def _network(self, arrays: "Arrays") -> "Network":
        raise NotImplementedError

    def _training_copies(
        self, users: Users, rows: Rows, rng: np.random.Generator
    ) -> tuple[Users, np.ndarray]:
        """Return what to train on in place of the training `users`, and the user behind each."""
        return users, np.arange(len(users))

    def _hardware(self, *, required: bool = False) -> "Hardware":
        from mbtikit.neural._torch.devices import Hardware

        return Hardware.choose(self.device, self.precision, required=required)

    @fit_method
    @advice_on_gpu_memory()
    def fit(
        self,
        X: UsersLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train on users X with labels y.

        Rows with the same value in `groups`, and identical users, stay on one side of the
        validation split.
        """
        from mbtikit.neural._torch.training.trainer import Plan, Trainer

        if self.max_epochs == 0 and self.head_init != "probe":
            raise ValueError("max_epochs=0 trains nothing unless head_init='probe'.")
        self._hardware(required=True)
        users, target, rows = training_set(
            check_users(X), self._read_target(y), sample_weight, groups
        )
        users, target = self.read(users), self._keep_target(target)
        rows = rows if self.per_trait_ else rows.relabel(target.codes)
        rng = random_generator(self.random_state)
        train, validation = rows.hold_out(self.validation_fraction or 0, rng)
        copies, sources = self._training_copies(users.take(train), rows.take(train), rng)
        order = np.concatenate([train[sources], validation])
        heads = heads_of(target.take(order), rows.take(order), self.class_weight)
        network = self._network(self._start(users.take(train), heads, rng))
        corpus = self._corpus(copies.followed_by(users.take(validation)))
        split = np.arange(len(sources)), np.arange(len(sources), len(order))
        # A grid of NumPy numbers would put objects in a checkpoint that it cannot safely load.
        plan = Plan(**{f.name: np.asarray(getattr(self, f.name)).item() for f in fields(Plan)})
        trainer = Trainer(network, corpus, heads, split, plan, rng)
        trainer.run(self._checkpoint(trainer))
        self.weights_ = network.arrays()
        self.history_ = trainer.history
        self.best_epoch_ = trainer.best_epoch
        self.scripts_ = scripts_in(users)
        self.calibration_ = self._calibration(users, target, rows, validation)
        return self

    def _calibration(
        self, users: Users, target: Target, rows: Rows, validation: np.ndarray
    ) -> Calibration:
        prior = prior_log_odds(self.class_weight, target, rows.weights)
        if self.class_weight != "auto":
            return Calibration.fixed(prior)
        trials, excerpts = Trials.of(users, validation)
        scores = Scores(np.empty((0, len(prior))), np.empty(0))
        if len(validation):
            scores = self._scores(users.take(trials.whole_rows).followed_by(excerpts))
        return fit_calibration(trials, scores, target, rows, prior)

    def _checkpoint(self, trainer: "Trainer") -> "Checkpoint | None":
        from mbtikit.neural._torch.training.checkpoint import Checkpoint

        if self.checkpoint_dir is None:
            return None
        if self.random_state is None:
            raise ValueError("checkpoint_dir needs a random_state, or no fit could be repeated.")
        harmless = ("verbose", "checkpoint_dir", "random_state", "model_name")
        settings = {k: v for k, v in self.get_params().items() if k not in harmless}
        return Checkpoint(self.checkpoint_dir, trainer.fingerprint(repr(settings)))

    def _fitted_network(self) -> "Network":
        """Return the network to predict with, which is built once for each device."""
        self._check_params()
        if (hardware := self._hardware()) not in self._prepared:
            self._prepared[hardware] = self._as_fitted()._network(self.weights_)
        return self._prepared[hardware]

    @advice_on_gpu_memory()
    def _scores(self, users: Users) -> Scores:
        corpus = self._corpus(users)
        logits = self._fitted_network().user_logits(corpus, np.arange(len(users)))
        values = np.diff(logits)[..., 0] if logits.shape[2] == 2 else logits[:, 0]
        return Scores(values, _distinct_tokens(corpus))


def _distinct_tokens(corpus: Corpus) -> np.ndarray:
    """Count each user's different tokens, so that all unknown words count as one."""
    owners = owners_of(np.diff(corpus.window_offsets[corpus.user_offsets]))
    n_ids = int(corpus.token_ids.max()) + 1
    return np.bincount(np.unique(owners * n_ids + corpus.token_ids) // n_ids)
