"""The parameters and the `fit` of every neural estimator."""

import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from mbtikit._core import rules
from mbtikit._core.calibration import Calibration, Scores
from mbtikit._core.calibration_fit import fit_calibration
from mbtikit._core.class_weights import ClassWeight, prior_log_odds
from mbtikit._core.classifier import TraitClassifier
from mbtikit._core.estimator import RandomState, fit_method, random_generator
from mbtikit._core.records import packed
from mbtikit._core.rows import Rows, training_set
from mbtikit._core.target import Target
from mbtikit._core.users import Users, UsersLike
from mbtikit.neural._heads import Head, heads_of
from mbtikit.neural._material import HeldOut, Material
from mbtikit.neural._network_model import (
    DEVICE,
    FOLDER,
    PRECISION,
    NetworkModel,
    Precision,
    advice_on_gpu_memory,
    distinct_tokens,
    vectors_of,
)
from mbtikit.neural._probe import Probe
from mbtikit.text._masking import Mask
from mbtikit.text._scripts import scripts_in
from mbtikit.text._seen_users import are_among, hashes_of
lazy from mbtikit.neural._torch.training.checkpoint import Checkpoint
lazy from mbtikit.neural._torch.training.trainer import Plan, Trainer

Arrays = dict[str, np.ndarray]
# These give the weights their shapes and their meaning, so a warm start cannot change them.
_ARCHITECTURE = (
    *("model_name", "fusion_layers", "pooling", "shared_position", "segment_embedding"),
    *("embedding_size", "hidden_size", "n_layers", "post_vector", "max_words", "multiclass"),
)


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralClassifier(TraitClassifier, NetworkModel):
    """A head for each trait, trained jointly, if y is types or a table; else one head.

    A subclass supplies the starting weights, the tokens and the network. It is a dataclass too,
    so that it lists only the parameters that it adds or gives other defaults.
    """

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
        "warm_start": rules.BOOLEAN,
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
    warm_start: bool = False
    mask: Mask = "types"
    types: Sequence[str] | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None
    device: str = "auto"
    precision: Precision = "auto"
    random_state: RandomState = 0
    verbose: int = 1

    def _start(self, users: Users, heads: list[Head], rng: np.random.Generator) -> Arrays:
        """Store, as plain data, what `_corpus` and `_network` need; return the first weights."""
        raise NotImplementedError

    def _resume(self) -> Arrays:
        """Return the weights from which a warm start goes on."""
        return {name: array.copy() for name, array in (self.weights_ | self.first_heads_).items()}

    def _training_copies(
        self, users: Users, rows: Rows, rng: np.random.Generator
    ) -> tuple[Users, np.ndarray]:
        """Return what to train on in place of the training `users`, and the user behind each."""
        return users, np.arange(len(users))

    def _fit_beside(self, material: Material) -> None:
        """Fit whatever the model holds beside its network."""

    def _calibrated_on(self, held_out: HeldOut, material: Material) -> HeldOut:
        """Turn the network's held-out scores into those of the whole model."""
        return held_out

    @fit_method
    @advice_on_gpu_memory()
    def fit(
        self,
        X: UsersLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        X_val: UsersLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Train on users X with labels y.

        Rows with the same value in `groups`, and identical users, stay on one side of the
        validation split. `X_val` and `y_val` take the place of that split: those users choose the
        epoch and may set the cut-offs, but no weight is fitted to them.
        """
        if self.max_epochs == 0 and (self.head_init != "probe" or self._is_warm()):
            raise ValueError("max_epochs=0 trains nothing, except a new fit's head_init='probe'.")
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        self._hardware(required=True)
        users, target, rows = training_set(
            self.read(X), self._read_target(y), sample_weight, groups
        )
        if self._is_warm():
            self._require_same_outputs(target)
        target = self._keep_target(target)
        known = self.scripts_ if self._is_warm() else None
        self.scripts_ = sorted({*scripts_in(users), *(known or ())})
        rows = rows if self.per_trait_ else rows.relabel(target.codes)
        rng = random_generator(self.random_state)
        fraction = self.validation_fraction if X_val is None else None
        learned = self._has_learned(users, len(users)) if self._is_warm() else None
        material = Material.split(
            users, target, rows, fraction or 0, self._training_copies, rng, learned
        )
        if X_val is not None and y_val is not None:
            material = material.validated_on(
                self._unlearned(X_val, len(users)), y_val, self.target_
            )
        self._remember(material.users.take(material.train))
        self._train(material, rng)
        return self

    def _n_epochs(self) -> int:
        return self.max_epochs

    def _has_learned(self, users: Users, n_training_users: int) -> np.ndarray:
        """Say from which users the parts that a warm start keeps have learned."""
        return are_among(users, self.user_hashes_)

    def _unlearned(self, X_val: UsersLike, n_training_users: int) -> Users:
        users = self.read(X_val)
        if self._is_warm() and (n_learned := self._has_learned(users, n_training_users).sum()):
            raise ValueError(
                f"An earlier fit learned from {n_learned} users of X_val, so they cannot validate "
                "this one. Leave them out, or set warm_start=False."
            )
        return users

    def _remember(self, users: Users) -> None:
        earlier: list[np.ndarray] = [self.user_hashes_] if self._is_warm() else []
        hashes = hashes_of(users, fewest_bytes=0)
        self.user_hashes_: np.ndarray = np.unique(np.vstack([*earlier, hashes]), axis=0)

    def _is_warm(self) -> bool:
        return self.warm_start and hasattr(self, "weights_")

    def _start_fit(self) -> None:
        for name in _ARCHITECTURE if self._is_warm() else ():
            if name in self.settings_ and packed(getattr(self, name)) != self.settings_[name]:
                raise ValueError(
                    f"A warm start cannot change {name}, which was {self.settings_[name]!r}. Set "
                    "it back, or set warm_start=False."
                )
        super()._start_fit()

    def _require_same_outputs(self, target: Target) -> None:
        def outputs(target: Target) -> dict[str, list[object]]:
            target = target if self.per_trait_ else target.as_one_label()
            return dict(zip(target.names, map(np.ndarray.tolist, target.answers), strict=True))

        before, now = (list(outputs(each).items()) for each in (self.target_, target))
        if before != now:
            raise ValueError(f"A warm start needs the earlier fit's labels, {before}; got {now}.")

    def _train(self, material: Material, rng: np.random.Generator) -> None:
        """Train the network and calibrate the model."""
        heads = heads_of(material.target, material.rows, self.class_weight)
        is_warm = self._is_warm()
        earlier: list[dict[str, Any]] = self.history_ if is_warm else []
        arrays = (
            self._resume()
            if is_warm
            else self._start(material.users.take(material.train), heads, rng)
        )
        network, corpus = self._network(arrays), self._corpus(material.users)
        _, target, rows = material.learnable()
        prior = prior_log_odds(self.class_weight, target, rows.weights)
        self.calibration_ = Calibration.fixed(prior)
        self._fit_beside(material)
        # A grid of NumPy numbers would put objects in a checkpoint that it cannot safely load.
        plan = Plan(**{f.name: np.asarray(getattr(self, f.name)).item() for f in fields(Plan)})
        trainer = Trainer(network, corpus, heads, (material.train, material.validation), plan, rng)
        probe = None
        if self.head_init == "probe" and not is_warm:
            probe = Probe(material, prior, len(heads), rng)
            cut = vectors_of(network, self._corpus(probe.excerpts))
            trainer.probe = lambda vectors: probe.fit(Scores(vectors, distinct_tokens(corpus)), cut)

        def keep_history() -> None:
            done = earlier[-1]["epoch"] if earlier else 0
            self.history_: list[dict[str, Any]] = earlier + [
                r | {"epoch": done + r["epoch"]} for r in trainer.history
            ]
            self.best_epoch_ = done + trainer.best_epoch

        def supervise(run_epoch: Callable[[], None]) -> bool:
            epoch = self._task.begin_epoch()
            run_epoch()
            keep_history()
            return epoch.end(lambda: {"weights_": deepcopy(network.arrays())})

        trainer.supervisor = supervise
        trainer.run(self._checkpoint(trainer))
        keep_history()
        self.weights_ = network.arrays()
        self._calibrate(material, None if trainer.best_epoch else probe, prior)

    def _calibrate(self, material: Material, probe: Probe | None, prior: np.ndarray) -> None:
        """A kept probe learns its heads and cut-offs from all users, and else validation does."""
        self.first_heads_ = probe.first if probe else {}
        self.weights_ |= probe.final if probe else {}
        if self.class_weight == "auto":
            held_out = (
                probe.held_out if probe else material.validate(self._network_scores, len(prior))
            )
            trials, _, scores, _ = self._calibrated_on(held_out, material)
            self.calibration_ = fit_calibration(
                trials, scores, material.target, material.rows, prior
            )

    def _checkpoint(self, trainer: Trainer) -> Checkpoint | None:
        if self.checkpoint_dir is None:
            return None
        if self.random_state is None:
            raise ValueError("checkpoint_dir needs a random_state, or no fit could be repeated.")
        harmless = ("verbose", "checkpoint_dir", "random_state", "model_name")
        settings = {k: v for k, v in self.get_params().items() if k not in harmless}
        return Checkpoint(self.checkpoint_dir, trainer.fingerprint(repr(settings)))
