"""A model's answers as a table, a row for each user."""

from typing import cast

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.classifier import class_scores
from mbtikit._core.mbti import TRAITS, normalize_type
from mbtikit._core.ragged import offsets_of
from mbtikit._core.users import Users, UsersLike, user_chunks
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.inspection._explanation import has_enough_text, is_undecided
from mbtikit.meta._member_input import text_for
from mbtikit.meta._nesting import through, unwrap
from mbtikit.text._base import TextModelMixin
from mbtikit.text._counting.tokens import find_words
from mbtikit.text._counting.vocabulary import positions_in
from mbtikit.text._vectorizer import PostVectorizer

# The figures are those of docs/ready-model.md.
READY_MODEL_WORTH = (
    "This is a guess from wording, not a test. From 50 forum or Reddit posts, the ready model "
    "gets a letter right 7 times in 10, and the whole type 1 time in 4; from less text, or another "
    "kind, less often. Do not judge anyone by it."
)
# Links and handles are in no language, and short words are in every one.
_PLAIN_WORD = r"^[\"(]?([^\W\d_]{3,})[\").,;:!?]*$"
_LEAST_SHARE_OF_KNOWN_WORDS = 0.5


def answers_of(model: BaseEstimator, users: Users) -> pd.DataFrame:
    """Return answers, which are None for users with too little text, and any probabilities."""
    X, (steps, last) = text_for(model, users, "auto"), unwrap(model)
    check_is_fitted(last)
    has_text = np.diff(users.offsets) > 0
    try:
        if hasattr(last, "assess") and not last.target_.guessed:
            outputs, evidence, _ = last.assess(cast(UsersLike, through(steps, X)))
            answers, probabilities = _spelt(last, outputs)
            has_text &= has_enough_text(last, evidence)
        else:
            answers, probabilities = _named(np.asarray(model.predict(X))), {}
    except (IndexError, KeyError, TypeError, ValueError) as error:
        if isinstance(model, TextModelMixin):
            raise
        cause = str(error).partition(":")[0][:200]  # other libraries go on to quote the posts
        raise ValueError(f"This model cannot predict from posts alone: {cause}") from None
    answers = answers.astype(object)
    answers[~has_text] = None
    return answers.assign(**probabilities)


def with_doubts(answers: pd.DataFrame) -> pd.DataFrame:
    """Add a column, for people to read, of the traits whose probability is near a half."""
    shares = answers.filter(regex="^p_").select_dtypes(float)
    if shares.empty:
        return answers
    is_of_types = shares.columns.tolist() == [f"p_{trait[0]}" for trait in TRAITS]
    names = np.array(list(map("/".join, TRAITS)) if is_of_types else shares.columns.str[2:])
    doubts = is_undecided(np.maximum(shares, 1 - shares).to_numpy())
    doubts = doubts & answers.iloc[:, :1].notna().to_numpy()
    column = pd.Series([" ".join(names[row]) for row in doubts], name="undecided")
    return pd.concat([answers, column], axis=1)


def _spelt(model: BaseEstimator, outputs: np.ndarray) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    target = model.target_
    if target.kind == "scores":
        return pd.DataFrame(outputs, columns=target.names), {}
    if not getattr(model, "per_trait_", False):
        return _named(target.classes[target.present][class_scores(outputs).argmax(axis=1)]), {}
    probabilities = expit(outputs)
    for trait, position in target.constant_answers().items():
        probabilities[:, trait] = position
    # The answers are spelt from the probabilities, so that the two always agree.
    spelt = target.spell((probabilities > 0.5).astype(int))
    if target.kind == "types":
        answers = pd.DataFrame({"type": list(map("".join, spelt))})
        names = [f"p_{trait[0]}" for trait in target.names]
    else:
        answers = pd.DataFrame(spelt, columns=target.names)
        names = [f"p_{trait}" for trait in target.names]
    has_probabilities = hasattr(model, "predict_trait_proba")
    return answers, dict(zip(names, probabilities.T, strict=True)) if has_probabilities else {}


def _named(predicted: np.ndarray) -> pd.DataFrame:
    if predicted.ndim > 1:
        return pd.DataFrame(predicted).add_prefix("label_")
    return pd.DataFrame({"type" if normalize_type(predicted[0]) else "label": predicted})


def english_only(model: MBTIClassifier, users: list[list[str]]) -> list[list[str]]:
    """Drop the posts of users who write another language: some of its words look English."""
    known_words, is_english = cast(PostVectorizer, model.features_[0]).terms_, list[bool]()
    for chunk in user_chunks(users):
        words = find_words(model.readable(chunk), _PLAIN_WORD, True)
        is_known = (positions_in(words.vocabulary, known_words) >= 0)[words.ids]
        bounds = words.post_offsets[words.user_offsets]
        n_known = np.diff(offsets_of(is_known)[bounds])
        is_english.extend(n_known >= _LEAST_SHARE_OF_KNOWN_WORDS * np.diff(bounds))
    return [posts if kept else [] for posts, kept in zip(users, is_english, strict=True)]
