"""The parameters, the `fit` and the prediction that the neural estimators share."""

from copy import deepcopy
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from mbtikit._core import rules
from mbtikit._core.calibration import Calibration, Scores
from mbtikit._core.calibration_fit import fit_calibration
from mbtikit._core.classifier import TraitClassifierMixin
from mbtikit._core.estimator import Estimator, fit_method, parameters, random_generator
from mbtikit._core.mbti import Types
from mbtikit._core.out_of_fold import CalibrationTexts, HeldOutScores
from mbtikit._core.records import packed
from mbtikit._core.rows import ClassWeight, Rows, training_set
from mbtikit._core.sklearn_bases import TransformerMixin
from mbtikit._core.target import Target
from mbtikit._core.users import Users, UsersLike, user_chunks
from mbtikit._engine import advice_on_gpu_memory
from mbtikit._engine.corpus import Corpus, WindowLength
from mbtikit.neural._probe import Probe, fit_probe
from mbtikit.neural._split import Split, Validation
from mbtikit.text._base import TextModelMixin
from mbtikit.text._masking import Mask
from mbtikit.text._scripts import scripts_in
from mbtikit.text._seen_users import NO_HASHES, are_among, hashes_of
lazy from mbtikit._engine.devices import Hardware
lazy from mbtikit._engine.layers import Arrays
lazy from mbtikit._engine.network import Network
lazy from mbtikit._engine.trainer import (
    Checkpoint,
    HeadTarget,
    Plan,
    Trainer,
    head_targets,
    require_finite,
)

# These give the weights their shapes and their meaning, so a warm start cannot change them.
_ARCHITECTURE = (
    *("model_name", "fusion_layers", "pooling", "shared_position", "segment_embedding"),
    *("damp_memory", "embedding_size", "hidden_size", "n_layers", "post_vector", "max_words"),
    "multiclass",
)


@parameters
class NeuralClassifier(TransformerMixin, TextModelMixin, TraitClassifierMixin, Estimator):
    """Base of a network with a head for each trait, if y is types or a table; else with one head.

    A subclass supplies the first weights, the tokens and the network.
    """

    max_posts: rules.PositiveInt | None = None
    max_length: WindowLength = 70
    truncate: bool = False
    max_epochs: rules.NonNegativeInt = 4
    patience: rules.PositiveInt | None = 3
    batch_size: rules.PositiveInt = 16
    sampled_posts: rules.PositiveInt | None = 16
    learning_rate: rules.PositiveFloat = 2e-5
    schedule: Literal["linear", "constant"] = "linear"
    dropout: rules.Fraction = 0.0
    head_init: Literal["probe", "random"] = "probe"
    class_weight: ClassWeight = "auto"
    validation_fraction: rules.Fraction | None = 0.1
    warm_start: bool = False
    mask: Mask = "types"
    types: Types = None
    checkpoint_dir: rules.FilePath | None = None
    device: rules.Device = "auto"
    precision: rules.Precision = "auto"
    random_state: rules.RandomState = 0
    verbose: rules.Verbose = 1
    _bytes_per_chunk = 1_000_000
    #: Whether the order of a user's posts matters.
    reads_in_order = False

    def _first_weights(
        self, users: Users, heads: list[HeadTarget], rng: np.random.Generator
    ) -> Arrays:
        """Return the untrained weights, and store as plain data what the next two methods need."""
        raise NotImplementedError

    def _corpus(self, users: Users) -> Corpus:
        raise NotImplementedError

    def _network(self, arrays: Arrays) -> Network:
        raise NotImplementedError

    def _augment(
        self, users: Users, rows: Rows, rng: np.random.Generator
    ) -> tuple[Users, np.ndarray]:
        """Return what to train on in place of the training `users`, and the user behind each."""
        return users, np.arange(len(users))

    @fit_method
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
        rng = random_generator(self.random_state)
        users, target, rows = self._read_training_set(X, y, sample_weight, groups)
        split = self._split(users, target, rows, X_val, y_val, self._seen_hashes(), rng)
        kept_probe = self._train_network(split, rng)
        if self.class_weight == "auto":
            self._calibrate(self._validate(split, kept_probe).scores, split)
        return self

    def _read_training_set(
        self, X: UsersLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> tuple[Users, Target, Rows]:
        """Mask the users, and note their labels and scripts."""
        users, target, rows = training_set(
            self.read(X), self._read_target(y), sample_weight, groups
        )
        if self._is_warm():
            self._require_same_outputs(target)
        target = self._keep_target(target)
        known = self.scripts_ if self._is_warm() else None
        self.scripts_ = sorted({*scripts_in(users), *(known or ())})
        return users, target, rows if self.per_trait_ else rows.relabel(target.codes)

    def _split(
        self,
        users: Users,
        target: Target,
        rows: Rows,
        X_val: UsersLike | None,
        y_val: ArrayLike | None,
        seen: np.ndarray,
        rng: np.random.Generator,
    ) -> Split:
        """Split off validation users, but none whom an earlier fit has `seen`."""
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        fraction = (self.validation_fraction or 0) if X_val is None else 0
        train, validation = rows.hold_out(fraction, rng, barred=are_among(users, seen))
        copies, sources = self._augment(users.take(train), rows.take(train), rng)
        order = np.concatenate([train[sources], validation])
        users = copies.followed_by(users.take(validation))
        split = Split(users, target.take(order), rows.take(order), len(copies), len(order))
        if X_val is None:
            return split
        given = self.read(X_val)
        if n_seen := are_among(given, seen).sum():
            raise ValueError(
                f"An earlier fit learned from {n_seen} users of X_val, so they cannot validate "
                "this one. Leave them out, or set warm_start=False."
            )
        return split.with_validation_users(given, y_val, self.target_)

    @advice_on_gpu_memory()
    def _train_network(self, split: Split, rng: np.random.Generator) -> Probe | None:
        """Train, and keep the best epoch's `weights_` and the `history_`.

        Epoch 0 is a linear probe. It is returned if no later epoch beats it.
        """
        is_warm, users = self._is_warm(), split.users.take(split.train)
        hashes = np.vstack([self._seen_hashes(), hashes_of(users, fewest_bytes=0)])
        self.user_hashes_: np.ndarray = np.unique(hashes, axis=0)
        heads = head_targets(split.target, split.rows, self.class_weight)
        arrays = self._warm_weights() if is_warm else self._first_weights(users, heads, rng)
        network, corpus = self._network(arrays), self._corpus(split.users)
        # Until the end, callbacks get a model that is not calibrated.
        base_rate = split.base_rate(self.class_weight)
        self.calibration_ = Calibration.fixed(base_rate)

        plan = Plan.of(self)
        trainer = Trainer(network, corpus, heads, (split.train, split.validation), plan, rng)
        checkpoint, probe = self._checkpoint(trainer), None
        earlier_history = self.history_ if is_warm else []
        interrupted = checkpoint.load()
        with network.training_on(corpus, bool(self.verbose)):
            if self.head_init == "probe" and not is_warm:
                probe = self._start_from_probe(trainer, split, base_rate, rng)
            if interrupted:
                trainer.resume(interrupted)
            while trainer.has_epochs_left():
                epoch = self._task.begin_epoch()
                trainer.run_epoch()
                checkpoint.save(trainer.state())
                self._keep_history(earlier_history, trainer)
                if epoch.end(lambda: {"weights_": deepcopy(network.arrays())}):
                    break
        trainer.restore_best()
        checkpoint.remove()
        self._keep_history(earlier_history, trainer)

        self.weights_: Arrays = network.arrays()
        self.first_heads_: Arrays = {}
        if probe is None or trainer.best_epoch > 0:
            return None
        # No epoch beat the probe, so its heads can learn from the validation users too.
        self.weights_ |= probe.final_heads
        self.first_heads_ = probe.first_heads
        return probe

    def _start_from_probe(
        self, trainer: Trainer, split: Split, base_rate: np.ndarray, rng: np.random.Generator
    ) -> Probe:
        """Fit the heads alone, on the vectors that the network gives before any training."""
        texts = CalibrationTexts.of(split.users, split.rows_of_X)
        network, corpus, excerpts = trainer.network, trainer.corpus, self._corpus(texts.excerpts)
        vectors = network.vectors(corpus, "probe" if self.verbose else None)
        of_users = Scores(vectors, corpus.distinct_tokens())
        of_excerpts = Scores(network.vectors(excerpts), excerpts.distinct_tokens())
        require_finite(vectors, "The untrained network's output")
        probe = fit_probe(of_users, of_excerpts, texts, split, base_rate, rng)
        trainer.start_from(probe.first_heads, vectors)
        return probe

    def _validate(self, split: Split, kept_probe: Probe | None) -> Validation:
        """Return held-out scores: a probe has them for all users, and a network for a few."""
        if kept_probe:
            return kept_probe.validation
        texts = CalibrationTexts.of(split.users, split.validation)
        folds, scores = [], Scores(split.target.columns()[:0], np.empty(0))
        if len(split.validation):
            folds = [(split.train, split.validation)]
            scores = self._network_scores(texts.as_users(split.users))
        return Validation(texts, folds, HeldOutScores(texts.rows, texts.levels, *scores))

    def _calibrate(self, held_out: HeldOutScores, split: Split) -> None:
        base_rate = split.base_rate(self.class_weight)
        self.calibration_ = fit_calibration(held_out, split.target, split.rows, base_rate)

    def _keep_history(self, earlier: list[dict[str, Any]], trainer: Trainer) -> None:
        done = earlier[-1]["epoch"] if earlier else 0
        latest = [record | {"epoch": done + record["epoch"]} for record in trainer.history]
        self.history_: list[dict[str, Any]] = earlier + latest
        self.best_epoch_ = done + trainer.best_epoch

    def _checkpoint(self, trainer: Trainer) -> Checkpoint:
        if self.checkpoint_dir is None:
            return Checkpoint(None)
        harmless = ("verbose", "checkpoint_dir", "random_state", "model_name")
        settings = {k: v for k, v in self.get_params().items() if k not in harmless}
        return Checkpoint(Path(self.checkpoint_dir, f"{trainer.fingerprint(repr(settings))}.pt"))

    def _n_epochs(self) -> int:
        return self.max_epochs

    def _start_fit(self) -> None:
        if self.max_epochs == 0 and (self.head_init != "probe" or self._is_warm()):
            raise ValueError("max_epochs=0 trains nothing, except a new fit's head_init='probe'.")
        if self.checkpoint_dir is not None and self.random_state is None:
            raise ValueError("checkpoint_dir needs a random_state, or no fit could be repeated.")
        self._hardware(required=True)
        for name in _ARCHITECTURE if self._is_warm() else ():
            if name in self.settings_ and packed(getattr(self, name)) != self.settings_[name]:
                raise ValueError(
                    f"A warm start cannot change {name}, which was {self.settings_[name]!r}. Set "
                    "it back, or set warm_start=False."
                )
        super()._start_fit()

    def _is_warm(self) -> bool:
        """Say whether this fit continues an earlier one. Ask before it sets `weights_`."""
        return self.warm_start and hasattr(self, "weights_")

    def _warm_weights(self) -> Arrays:
        """A kept probe goes back to the heads that had not learned from the validation users."""
        return {name: array.copy() for name, array in (self.weights_ | self.first_heads_).items()}

    def _seen_hashes(self) -> np.ndarray:
        """Return the hashes of the users whom the weights to start from were trained on."""
        return self.user_hashes_ if self._is_warm() else NO_HASHES

    def _require_same_outputs(self, target: Target) -> None:
        def outputs(target: Target) -> dict[str, list[object]]:
            target = target if self.per_trait_ else target.as_one_label()
            return dict(zip(target.names, map(np.ndarray.tolist, target.answers), strict=True))

        before, now = (list(outputs(each).items()) for each in (self.target_, target))
        if before != now:
            raise ValueError(f"A warm start needs the earlier fit's labels, {before}; got {now}.")

    def _hardware(self, *, required: bool = False) -> Hardware:
        return Hardware.choose(self.device, self.precision, required=required)

    def _fitted_network(self) -> Network:
        """Return the network to predict with, which is built once for each device."""
        self._check_params()
        if (hardware := self._hardware()) not in self._prepared:
            self._prepared[hardware] = self._as_fitted()._network(self.weights_)
        return self._prepared[hardware]

    @advice_on_gpu_memory()
    def _network_scores(self, users: Users) -> Scores:
        corpus = self._corpus(users)
        logits = self._fitted_network().user_logits(corpus, np.arange(len(users)))
        values = np.diff(logits)[..., 0] if logits.shape[2] == 2 else logits[:, 0]
        return Scores(values, corpus.distinct_tokens())

    def _scores(self, users: Users) -> Scores:
        return self._network_scores(users)

    @advice_on_gpu_memory()
    def transform(self, X: UsersLike) -> np.ndarray:
        """Return each user's vector, as the trained network hands it to the heads.

        Where each trait has its own attention, the traits' vectors stand side by side.
        """
        check_is_fitted(self)
        chunks = map(self.readable, user_chunks(X, self._bytes_per_chunk))
        network, corpus_of = self._fitted_network(), self._as_fitted()._corpus
        parts = [network.vectors(corpus_of(users)) for users in chunks]
        return np.vstack([part.reshape(len(part), -1) for part in parts])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return a name for each of `transform`'s columns."""
        check_is_fitted(self)
        blank = self._as_fitted()._corpus(Users.from_lists([[]]))
        width = self._fitted_network().vectors(blank).size
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(width)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags
