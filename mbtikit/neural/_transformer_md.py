import copy
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Literal, Self, cast

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted
from tokenizers import Tokenizer

from mbtikit._core import rules
from mbtikit._core.calibration import Scores
from mbtikit._core.estimator import public
from mbtikit._core.ragged import strings
from mbtikit._core.users import Users, UsersLike, check_users
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.classical._prior import seen_by
from mbtikit.neural._backbone import require_at_most
from mbtikit.neural._corpus import select_posts
from mbtikit.neural._docs import with_shared_docs
from mbtikit.neural._heads import Head
from mbtikit.neural._material import HeldOut, Material
from mbtikit.neural._pretrained import PretrainedClassifier
from mbtikit.neural._word_features import USUAL_WORD_SHARE, best_mix, fit_words, mixed
lazy from mbtikit.neural._torch.backbones.fusion import Fusion
lazy from mbtikit.neural._torch.networks.attention_maps import Reading
lazy from mbtikit.neural._torch.networks.base import head_arrays
lazy from mbtikit.neural._torch.networks.transformer import TransformerNetwork, added_arrays
lazy from mbtikit.neural._torch.weights import Arrays


@public
@with_shared_docs
@dataclass(kw_only=True, eq=False, repr=False)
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
    pooling : {"dimension_attention", "cls_attention", "cls_mean"}, default="dimension_attention"
        Each trait's attention over all tokens, its attention over the posts' CLS states, or the
        mean of those.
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

    _rules = {
        "fusion_layers": rules.integer(0),
        "pooling": rules.one_of("dimension_attention", "cls_attention", "cls_mean"),
        **dict.fromkeys(
            ["word_features", "shared_position", "segment_embedding", "damp_memory"], rules.BOOLEAN
        ),
    }

    word_features: bool = True
    fusion_layers: int = 2
    pooling: Literal["dimension_attention", "cls_attention", "cls_mean"] = "dimension_attention"
    shared_position: bool = True
    segment_embedding: bool = True
    damp_memory: bool = True
    patience: int | None = 1

    def word_gains(self, X: UsersLike) -> np.ndarray:
        """Return the (users, outputs) factors by which ``words_.coef_`` counts in the log-odds."""
        whole = self.assess(X).gains * self.calibration_.slopes[-1]
        if self.words_ is None:
            return 0 * whole
        users = self._as_fitted()._posts(self.readable(X))
        return whole * self.word_share_ * self.words_.assess(users).gains

    def token_attention(self, X: UsersLike) -> list[pd.DataFrame]:
        """Return a frame for each user, with a row for each token that the model read.

        The columns are `post` (its position among the user's non-blank posts), `token`, and each
        trait's pooling weight, which sums to 1. Attention is not a measure of influence.
        """
        readings, tokenizer = self._readings(X), Tokenizer.from_str(self.backbone_["tokenizer"])
        return [reading.token_attention(tokenizer) for reading in readings]

    def post_attention(self, X: UsersLike) -> list[pd.DataFrame]:
        """Return a frame for each user, indexed by post: its masked `text` and trait weights."""
        return [reading.post_attention() for reading in self._readings(X)]

    def post_links(self, X: UsersLike) -> list[pd.DataFrame]:
        """Return a (posts, posts) frame for each user: how much the row attends to the column.

        A weight is the mean over the row's tokens, the attention heads and the fusion layers.
        What a row lacks of 1 went to the post's own tokens.
        """
        self._require_fusion()
        return [reading.post_links() for reading in self._readings(X)]

    def with_top_links(self, share: float) -> Self:
        """Return a copy that predicts with only this share of each user's strongest links."""
        self._require_fusion()
        rules.SHARE.check("share", share)
        pruned = copy.copy(self)
        pruned.kept_links_ = float(share)
        return pruned

    def _require_fusion(self) -> None:
        check_is_fitted(self)
        if not self._as_fitted().fusion_layers:
            raise ValueError("This model was fitted with fusion_layers=0, so it links no posts.")

    def _readings(self, X: UsersLike) -> list[Reading]:
        check_is_fitted(self)
        return list(map(self._as_fitted()._reading, check_users(X)))

    def _reading(self, posts: list[str]) -> Reading:
        masked = self.readable(Users.one_per_post(strings(posts or [""])))
        positions: dict[str, deque[int]] = defaultdict(deque)
        for position, text in enumerate(masked.as_strings()):
            positions[text].append(position)
        user = Users(masked.posts, masked.offsets[[0, -1]])
        read = self._posts(user).posts.to_pylist()
        texts = pd.Series(read, [positions[text].popleft() for text in read], name="text")
        names = self.target_.names if self.per_trait_ else ["attention"]
        network = cast("TransformerNetwork", self._fitted_network())
        return Reading(network, self._corpus(user), texts, names)

    def _fusion(self) -> Fusion:
        options = self.shared_position, self.segment_embedding, self.damp_memory
        return Fusion(self.fusion_layers, *options, self.kept_links_)

    def _start(self, users: Users, heads: list[Head], rng: np.random.Generator) -> Arrays:
        arrays = self._load_backbone(max(self.fusion_layers, 2), for_fusion=self.fusion_layers > 0)
        require_at_most("fusion_layers", self.fusion_layers, self.backbone_["layers"])
        self.kept_links_ = 1.0
        return (
            arrays
            | added_arrays(self.backbone_, self._fusion(), self.pooling, len(heads), rng)
            | head_arrays(rng, len(heads), heads[0].n_classes, self.backbone_["width"])
        )

    def _kept_words(self, n_users: int) -> MBTIClassifier | None:
        """Return the earlier model of words, if a warm start has fewer users than it had."""
        words = self.words_ if self._is_warm() and self.word_features else None
        return words if words is not None and len(words.user_hashes_) > n_users else None

    def _has_learned(self, users: Users, n_training_users: int) -> np.ndarray:
        words = self._kept_words(n_training_users)
        return super()._has_learned(users, n_training_users) | seen_by(words, users)

    def _fit_beside(self, material: Material) -> None:
        if self._kept_words(material.n_learnable):
            return
        self.words_: MBTIClassifier | None = None
        self.word_share_ = 0.0
        if self.word_features:
            template = MBTIClassifier(
                class_weight=self.class_weight,
                mask=self.mask,
                random_state=self.random_state,
            )
            users, learnable = self._posts(material.users), np.arange(material.n_learnable)
            self.words_ = fit_words(template, users, material, learnable)
            self.word_share_ = USUAL_WORD_SHARE

    def _calibrated_on(self, held_out: HeldOut, material: Material) -> HeldOut:
        if self.words_ is None:
            return held_out
        users, words = self._posts(material.users), self.words_
        kept = self._kept_words(material.n_learnable)

        def words_from(train: np.ndarray) -> MBTIClassifier:
            return kept or fit_words(words, users, material, train)

        self.word_share_, scores = best_mix(words_from, users, material, held_out)
        return held_out._replace(scores=scores)

    def _scores(self, users: Users) -> Scores:
        scores = self._network_scores(users)
        if self.words_ is None:
            return scores
        return mixed(scores, self.words_.assess(self._posts(users)).outputs, self.word_share_)

    def reads_in_order(self) -> bool:
        return bool(self.fusion_layers) and not self.shared_position

    def _posts(self, users: Users) -> Users:
        return select_posts(users, self.max_posts, keep_order=self.reads_in_order())

    def _network(self, arrays: Arrays) -> TransformerNetwork:
        return TransformerNetwork(
            arrays,
            self._hardware(),
            backbone=self.backbone_,
            fusion=self._fusion(),
            pooling=self.pooling,
            frozen_layers=self.frozen_layers_,
        )
