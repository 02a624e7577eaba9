import warnings
from collections import defaultdict, deque
from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from tokenizers import Tokenizer

from mbtikit._core import rules
from mbtikit._core.calibration import Scores
from mbtikit._core.calibration_fit import mean_correlation
from mbtikit._core.estimator import fit_method, public, random_generator
from mbtikit._core.out_of_fold import HeldOutScores
from mbtikit._core.ragged import strings
from mbtikit._core.rules import NonNegativeInt, PositiveInt
from mbtikit._core.users import Users, UsersLike, check_users
from mbtikit._engine.corpus import require_at_most
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.neural._docs import with_shared_docs
from mbtikit.neural._pretrained import PretrainedClassifier
from mbtikit.neural._split import Split, Validation
lazy from mbtikit._engine.layers import Arrays
lazy from mbtikit._engine.network import head_arrays
lazy from mbtikit._engine.packing import Fusion
lazy from mbtikit._engine.trainer import HeadTarget
lazy from mbtikit._engine.transformer import AttentionMaps, TransformerNetwork, added_arrays

#: The words' share where nothing says otherwise; on forum and Reddit users, about the best.
USUAL_WORD_SHARE = 0.7
# The share that held-out users favour is shrunk towards it, as if by this many more authors.
_AUTHORS_OF_SHRINKAGE = 200
type _Pooling = Literal["dimension_attention", "cls_attention", "cls_mean"]
_SHARES = np.linspace(0, 1, 21)


@with_shared_docs
@public
class TransformerMDClassifier(PretrainedClassifier):
    """Transformer-MD (Yang et al., 2021): a pretrained encoder that reads a user's posts as a set.

    The lower layers encode each post alone. In the top `fusion_layers`, each post also attends
    to the CLS states of the user's other posts. Dimension attention then pools all tokens into a
    vector for each trait. Given one column of other labels than types, it has one head. By
    default its log-odds are mixed with `MBTIClassifier`'s, which the paper did not do.

    On two CPU cores with bfloat16, a default fit takes 2 to 5 minutes for each 1,000 users of
    50 posts, and a five-fold run four times that.

    Parameters
    ----------
    model_name : str or path-like, default="sentence-transformers/all-MiniLM-L6-v2"
        A hub name or a folder. Fusion needs an XLNet, BERT, RoBERTa, XLM-R, DistilBERT, MiniLM,
        MPNet or ModernBERT model; with ``fusion_layers=0`` any text model will do.
    word_features : bool, default=True
        Mix in `MBTIClassifier`'s linear model of words. False gives the network alone.
    fusion_layers : int, default=2
        Top layers in which posts see each other; 0 turns fusion off.
    pooling : str or callable, default="dimension_attention"
        "dimension_attention" is each trait's attention over all tokens, "cls_attention" the same
        over the posts' CLS states, and "cls_mean" the mean of those. A callable takes the width,
        and returns a torch module that turns (tokens, width) states into one (width,) vector.
    shared_position : bool, default=True
        Give the other posts one position. If False, the order of posts matters.
    segment_embedding : bool, default=True
        Mark the other posts as another segment.
    damp_memory : bool, default=True
        Let all the other posts together weigh as one token, however many there are. False is
        as published.
    frozen_layers : int or "auto", default="auto"
        Lower layers that are not trained, nor then are the embeddings. They run once for each
        post. "auto" trains the fusion layers, and at least the top two.
    <shared parameters>

    Attributes
    ----------
    <shared attributes>
    <backbone attributes>
    words_ : MBTIClassifier or None
        The fitted model of words.
    word_share_ : float
        Its share in the mixed log-odds: chosen on held-out users if `class_weight` is "auto".
    kept_links_ : float
        The share of links in use: 1, unless this model comes from `with_top_links`.

    Examples
    --------
    >>> from mbtikit import TransformerMDClassifier
    >>> from mbtikit.datasets import make_users
    >>> X, y = make_users(12, n_posts=2, random_state=0)
    >>> model = TransformerMDClassifier(max_epochs=1).fit(X, y)
    >>> model.predict_trait_proba([["first post", "second post"]]).shape
    (1, 4)
    """

    word_features: bool = True
    fusion_layers: NonNegativeInt = 2
    pooling: _Pooling | Callable[[int], Any] = "dimension_attention"
    shared_position: bool = True
    segment_embedding: bool = True
    damp_memory: bool = True
    patience: PositiveInt | None = 1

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
        rng = random_generator(self.random_state)
        users, target, rows = self._read_training_set(X, y, sample_weight, groups)
        # In a warm start, no one whom a kept part has learned from may validate.
        kept_word_model, seen = self._reusable_word_model(len(users)), self._seen_hashes()
        if kept_word_model is not None:
            seen = np.vstack([seen, kept_word_model.user_hashes_])
        split = self._split(users, target, rows, X_val, y_val, seen, rng)

        # The word model comes first, so that a callback can predict with the mix at any epoch.
        if not self.word_features:
            self.words_, self.word_share_ = None, 0.0
        elif kept_word_model is None:
            self.words_ = self._fit_word_model(split, split.rows_of_X)
            self.word_share_ = USUAL_WORD_SHARE
        # Training starts from a linear probe, which is kept if no epoch beats it.
        kept_probe = self._train_network(split, rng)

        # Other class weights keep the usual share, and the network's own probabilities.
        if self.class_weight == "auto":
            validation = self._validate(split, kept_probe)
            held_out = validation.scores
            if self.word_features:
                held_out = self._choose_word_share(validation, split, kept_word_model)
            self._calibrate(held_out, split)
        return self

    def _reusable_word_model(self, n_users: int) -> MBTIClassifier | None:
        """In a warm start, return the earlier word model if it had more users than now."""
        model = self.words_ if self._is_warm() and self.word_features else None
        return model if model is not None and len(model.user_hashes_) > n_users else None

    def _fit_word_model(self, split: Split, train: np.ndarray) -> MBTIClassifier:
        """Fit a word model to the `train` rows, on the posts that the network reads."""
        users, rows = self._posts(split.users.take(train)), split.rows.take(train)
        model = MBTIClassifier(
            class_weight=self.class_weight, mask=self.mask, random_state=deepcopy(self.random_state)
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Every training user")  # `fit` has warned of it
            return model.fit(users, split.target.take(train), rows.weights, rows.groups)

    def _choose_word_share(
        self, validation: Validation, split: Split, kept_word_model: MBTIClassifier | None
    ) -> HeldOutScores:
        """Set `word_share_` from the network's own folds, and return the mixed held-out scores."""
        texts, folds, held_out = validation
        models = [
            (test, partial(_log_odds, kept_word_model or self._fit_word_model(split, train)))
            for train, test in folds
        ]
        users, n_outputs = texts.as_users(self._posts(split.users)), held_out.values.shape[1]
        word_scores = texts.score_out_of_fold(users, held_out.evidence, n_outputs, models).values

        def mix(share: float) -> HeldOutScores:
            return held_out._replace(values=_mixed(held_out.values, word_scores, share))

        best = max(_SHARES, key=lambda at: mean_correlation(mix(at), split.target, split.rows))
        counts = split.rows.take(texts.whole_rows).n_authors, _AUTHORS_OF_SHRINKAGE
        self.word_share_ = float(np.average([best, USUAL_WORD_SHARE], weights=counts))
        return mix(self.word_share_)

    def word_gains(self, X: UsersLike) -> np.ndarray:
        """Return the (users, outputs) factors by which ``words_.coef_`` counts in the log-odds."""
        whole = self.assess(X).gains * self.calibration_.slopes[-1]
        if self.words_ is None:
            return 0 * whole
        users = self._as_fitted()._posts(self.readable(X))
        return whole * self.word_share_ * self.words_.assess(users).gains

    @available_if(lambda self: isinstance(self._as_fitted().pooling, str))
    def token_attention(self, X: UsersLike) -> list[pd.DataFrame]:
        """Return a frame for each user, with a row for each token that the model read.

        The columns are `post` (its position among the user's non-blank posts), `token`, and each
        trait's pooling weight, which sums to 1. Attention is not a measure of influence.
        """
        by_user = self._attention_maps(X)
        tokenizer = Tokenizer.from_str(self.backbone_["tokenizer"])
        return [maps.token_attention(tokenizer) for maps in by_user]

    @available_if(lambda self: isinstance(self._as_fitted().pooling, str))
    def post_attention(self, X: UsersLike) -> list[pd.DataFrame]:
        """Return a frame for each user, indexed by post: its masked `text` and trait weights."""
        return [maps.post_attention() for maps in self._attention_maps(X)]

    def post_links(self, X: UsersLike) -> list[pd.DataFrame]:
        """Return a (posts, posts) frame for each user: how much the row attends to the column.

        A weight is the mean over the row's tokens, the attention heads and the fusion layers.
        What a row lacks of 1 went to the post's own tokens.
        """
        self._require_fusion()
        return [maps.post_links() for maps in self._attention_maps(X)]

    def with_top_links(self, share: float) -> Self:
        """Return a copy that predicts with only this share of each user's strongest links."""
        self._require_fusion()
        rules.SHARE.check("share", share)
        pruned = copy(self)
        pruned.kept_links_ = float(share)
        return pruned

    def _require_fusion(self) -> None:
        check_is_fitted(self)
        if not self._as_fitted().fusion_layers:
            raise ValueError("This model was fitted with fusion_layers=0, so it links no posts.")

    def _attention_maps(self, X: UsersLike) -> list[AttentionMaps]:
        check_is_fitted(self)
        return list(map(self._as_fitted()._maps_of, check_users(X)))

    def _maps_of(self, posts: list[str]) -> AttentionMaps:
        masked = self.readable(Users.one_per_post(strings(posts or [""])))
        positions: dict[str, deque[int]] = defaultdict(deque)
        for position, text in enumerate(masked.as_strings()):
            positions[text].append(position)
        user = Users(masked.posts, masked.offsets[[0, -1]])
        read = self._posts(user).posts.to_pylist()
        texts = pd.Series(read, [positions[text].popleft() for text in read], name="text")
        names = self.target_.names if self.per_trait_ else ["attention"]
        network = cast("TransformerNetwork", self._fitted_network())
        return AttentionMaps(network, self._corpus(user), texts, names)

    def _fusion(self) -> Fusion:
        options = self.shared_position, self.segment_embedding, self.damp_memory
        return Fusion(self.fusion_layers, *options, self.kept_links_)

    def _first_weights(
        self, users: Users, heads: list[HeadTarget], rng: np.random.Generator
    ) -> Arrays:
        arrays = self._load_backbone(max(self.fusion_layers, 2), for_fusion=self.fusion_layers > 0)
        require_at_most("fusion_layers", self.fusion_layers, self.backbone_["layers"])
        self.kept_links_ = 1.0
        return (
            arrays
            | added_arrays(self.backbone_, self._fusion(), self.pooling, len(heads), rng)
            | head_arrays(rng, len(heads), heads[0].n_classes, self.backbone_["width"])
        )

    def _scores(self, users: Users) -> Scores:
        scores = self._network_scores(users)
        if self.words_ is None:
            return scores
        word_scores = _log_odds(self.words_, self._posts(users))
        return scores._replace(values=_mixed(scores.values, word_scores, self.word_share_))

    @property
    def reads_in_order(self) -> bool:  # type: ignore[override]
        return bool(self.fusion_layers) and not self.shared_position

    def _network(self, arrays: Arrays) -> TransformerNetwork:
        return TransformerNetwork(
            arrays,
            self._hardware(),
            backbone=self.backbone_,
            fusion=self._fusion(),
            pooling=self.pooling,
            frozen_layers=self.frozen_layers_,
        )


def _log_odds(words: MBTIClassifier, users: Users) -> np.ndarray:
    return words.assess(users).outputs


def _mixed(network: np.ndarray, words: np.ndarray, word_share: float) -> np.ndarray:
    return (1 - word_share) * network + word_share * words
