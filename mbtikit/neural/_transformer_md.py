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
from mbtikit._core.calibration_fit import skill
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
lazy from mbtikit._engine.backbones.base import Fusion
lazy from mbtikit._engine.layers import Arrays
lazy from mbtikit._engine.network import head_arrays
lazy from mbtikit._engine.trainer import HeadTarget
lazy from mbtikit._engine.transformer import AttentionMaps, TransformerNetwork, added_arrays

#: The words' share where nothing says otherwise; on forum and Reddit users, about the best.
USUAL_WORD_SHARE = 0.7
# The share that held-out users favour is shrunk towards it, as if by this many more authors.
_AUTHORS_BEHIND_THE_USUAL = 200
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

    On two CPU cores with bfloat16, a default fit takes 2 to 4 minutes for each 1,000 users of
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
        Its share in the mixed log-odds, chosen on held-out users.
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
        earlier_words, seen = self._words_worth_keeping(len(users)), self._seen_hashes()
        if earlier_words is not None:
            seen = np.vstack([seen, earlier_words.user_hashes_])
        split = self._split(users, target, rows, X_val, y_val, seen, rng)

        # The words come first, so that a callback can predict with the whole model at any epoch.
        if earlier_words is None:
            self.words_ = self._fit_words(split, split.users_of_X) if self.word_features else None
            self.word_share_ = USUAL_WORD_SHARE if self.word_features else 0.0
        kept_probe = self._train_network(split, rng)

        if self.class_weight == "auto":
            validation = self._validate(split, kept_probe)
            held_out = validation.scores
            if self.word_features:
                held_out = self._mix_in_words(validation, split, earlier_words)
            self._calibrate(held_out, split)
        return self

    def _words_worth_keeping(self, n_users: int) -> MBTIClassifier | None:
        """In a warm start, return the earlier model of words if it had more users than now."""
        words = self.words_ if self._is_warm() and self.word_features else None
        return words if words is not None and len(words.user_hashes_) > n_users else None

    def _fit_words(self, split: Split, chosen: np.ndarray) -> MBTIClassifier:
        """Fit a model of words to the `chosen` users, on the posts that the network reads."""
        users, rows = self._posts(split.users.take(chosen)), split.rows.take(chosen)
        words = MBTIClassifier(
            class_weight=self.class_weight, mask=self.mask, random_state=deepcopy(self.random_state)
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Every training user")  # this fit has said so
            return words.fit(users, split.target.take(chosen), rows.weights, rows.groups)

    def _mix_in_words(
        self, validation: Validation, split: Split, earlier_words: MBTIClassifier | None
    ) -> HeldOutScores:
        """Choose `word_share_` on the network's own folds, and return the mixed scores."""
        texts, folds, network = validation
        models = [
            (test, partial(_log_odds, earlier_words or self._fit_words(split, train)))
            for train, test in folds
        ]
        users, n_outputs = texts.as_users(self._posts(split.users)), network.values.shape[1]
        words = texts.score_out_of_fold(users, network.evidence, n_outputs, models).values

        def mix(share: float) -> HeldOutScores:
            return network._replace(values=_mixed(network.values, words, share))

        best = max(_SHARES, key=lambda share: skill(mix(share), split.target, split.rows))
        weights = split.rows.take(texts.whole_rows).n_authors, _AUTHORS_BEHIND_THE_USUAL
        self.word_share_ = float(np.average([best, USUAL_WORD_SHARE], weights=weights))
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
        readings, tokenizer = (
            self._attention_maps(X),
            Tokenizer.from_str(self.backbone_["tokenizer"]),
        )
        return [reading.token_attention(tokenizer) for reading in readings]

    @available_if(lambda self: isinstance(self._as_fitted().pooling, str))
    def post_attention(self, X: UsersLike) -> list[pd.DataFrame]:
        """Return a frame for each user, indexed by post: its masked `text` and trait weights."""
        return [reading.post_attention() for reading in self._attention_maps(X)]

    def post_links(self, X: UsersLike) -> list[pd.DataFrame]:
        """Return a (posts, posts) frame for each user: how much the row attends to the column.

        A weight is the mean over the row's tokens, the attention heads and the fusion layers.
        What a row lacks of 1 went to the post's own tokens.
        """
        self._require_fusion()
        return [reading.post_links() for reading in self._attention_maps(X)]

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
        words = self.words_.assess(self._posts(users)).outputs
        return scores._replace(values=_mixed(scores.values, words, self.word_share_))

    @property
    def reads_in_order(self) -> bool:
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
