"""Confidence follows evidence, in every classifier and regressor."""

import functools
import unicodedata

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mbtikit import (
    MBTIClassifier,
    MultiTraitWrapper,
    NaiveBayesClassifier,
    PostVectorizer,
    TfidfSVMClassifier,
)
from mbtikit._core.mbti import poles_of
from mbtikit.datasets import make_users, split_posts
from tests.estimators import PREDICTORS, build, labels_for

every_predictor = pytest.mark.parametrize("case", PREDICTORS)
# Another library's member answers for itself whenever there is any text that it may read.
every_calibrated = pytest.mark.parametrize("case", [c for c in PREDICTORS if "foreign" not in c])
both_linear = pytest.mark.parametrize(
    "model", [MBTIClassifier(), MultiTraitWrapper(TfidfSVMClassifier())], ids=["mbti", "svm"]
)
FOREIGN = ["오늘은 비가 와요, 정말!", "Сегодня идёт дождь... 3 часа?", "今天下雨。", "मैं ठीक हूँ।"]


@pytest.fixture
def fitted(case, fit_once):
    return fit_once(case)


def distance_from_prior(model, X):
    return np.abs(model.assess(X).outputs - model.assess([""]).outputs)


@every_predictor
def test_text_that_a_model_cannot_read_is_no_evidence(fitted, users):
    assert not distance_from_prior(fitted, [FOREIGN, [*FOREIGN * 75, "!"], "?!", " "]).any()
    X = users[2][:5]
    with_foreign = fitted.assess([posts + FOREIGN for posts in X]).outputs
    np.testing.assert_allclose(with_foreign, fitted.assess(X).outputs, atol=1e-4)


@every_predictor
def test_users_without_text_get_the_prior_and_one_warning(fitted, users):
    with pytest.warns(UserWarning, match="3 of 4 users.*row 1") as caught:
        answers = fitted.predict([users[2][0], "", FOREIGN, "INTJ"])
    assert len(caught) == 1
    if is_regressor(fitted):
        np.testing.assert_allclose(answers[1], labels_for(fitted, users[1]).mean(axis=0))
    else:
        assert answers[1][:2] == "IN"
        np.testing.assert_allclose(fitted.assess([""]).outputs, 0, atol=1e-6)


@every_calibrated
def test_a_few_words_give_less_confidence_than_many(fitted, users):
    few = [" ".join(posts[0].split()[:3]) for posts in users[2]]
    assert (
        distance_from_prior(fitted, few).mean() < 0.5 * distance_from_prior(fitted, users[2]).mean()
    )


@every_calibrated
def test_the_amount_of_text_favours_no_answer(fitted):
    def shares(X):
        predicted = fitted.predict(X)
        return (predicted > 2.75 if is_regressor(fitted) else poles_of(predicted)).mean(axis=0)

    # With fewer users, chance alone would use up most of the bound.
    X, _ = make_users(240, n_posts=6, signal=0.4, random_state=1)
    words = [" ".join(posts).split() for posts in X]
    short = [" ".join(user[start : start + 20]) for user in words for start in (0, 20, 40)]
    assert np.abs(shares(short) - shares(X)).max() < 0.15


@pytest.mark.parametrize(
    "case", ["MBTIClassifier", "MultiTraitWrapper", "TransformerMDClassifier-cpu"]
)
@pytest.mark.parametrize("n_words", [20, None])
def test_a_letter_is_right_about_as_often_as_its_probability_says(fitted, users, n_words):
    shares = fitted.predict_trait_proba([" ".join(" ".join(u).split()[:n_words]) for u in users[2]])
    accuracy = np.mean((shares > 0.5) == poles_of(users[3]))
    assert np.maximum(shares, 1 - shares).mean() == pytest.approx(accuracy, abs=0.08)


@every_predictor
def test_typography_changes_nothing(fitted, users):
    plain = [[*posts, "I don't know \"the café\" - it's a party"] for posts in users[2][:5]]
    fancy = str.maketrans({"'": "’", '"': "”", " ": "\u00a0"})
    typeset = [[unicodedata.normalize("NFD", post.translate(fancy)) for post in u] for u in plain]
    np.testing.assert_array_equal(fitted.assess(typeset).outputs, fitted.assess(plain).outputs)


@every_calibrated
def test_a_model_of_few_users_is_modest(case, backbone):
    X, y = make_users(130, n_posts=4, signal=0, random_state=4)
    model = clone(build(case, backbone))
    model.fit(X[:30], labels_for(model, y[:30]))
    if is_regressor(model):
        spread = labels_for(model, y).std(axis=0)
        assert np.mean(distance_from_prior(model, X[30:]) / spread) < 0.15
    else:
        assert np.mean(expit(distance_from_prior(model, X[30:])) > 0.75) < 0.05


@functools.cache
def chatty_and_terse():
    """Users of whom the introverts use more kinds of words, which short text has few of."""
    X, y = make_users(1600, n_posts=30, signal=0.01, random_state=0)
    rng, rare = np.random.default_rng(0), np.char.add("w", np.arange(1500).astype(str))
    X = [
        [
            f"{post} {' '.join(rng.choice(rare, rng.poisson(4 + 2 * (code[0] == 'I'))))}"
            for post in u
        ]
        for u, code in zip(X, y, strict=True)
    ]
    return X, y


@both_linear
def test_cutting_users_short_keeps_each_letters_share(model):
    X, y = chatty_and_terse()
    model = clone(model).fit(X[:1000], y[:1000])
    whole, short = (
        (model.predict_trait_proba([posts[:most] for posts in X[1000:]]) > 0.5).mean(axis=0)
        for most in (None, 3)
    )
    assert np.abs(whole - short).max() < 0.1


@both_linear
def test_oversampling_adds_no_confidence(model):
    X, y = make_users(300, n_posts=4, signal=0, random_state=0)
    X = [[*posts, f"name{user}'s rare{user}"] for user, posts in enumerate(X)]
    curly = [[post.replace("'", "’") for post in posts[::-1]] for posts in X[:200]]
    model = clone(model).fit(curly + X[:200] * 2, np.tile(y[:200], 3))
    assert np.abs(model.predict_trait_proba(X[200:]) - 0.5).mean() < 0.06


@pytest.mark.parametrize(
    "case", ["MBTIClassifier", "MultiTraitWrapper", "TfidfSVMClassifier", "TraitRegressor"]
)
def test_groups_keep_repeated_authors_from_inflating_confidence(case, backbone):
    X = [[f"name{author} word{post}" for post in range(4)] for author in range(200)]
    posts, types, authors = split_posts(X, np.random.default_rng(0).choice(["INTJ", "ESFP"], 200))
    model = clone(build(case, backbone))
    leaky, honest = (
        distance_from_prior(model.fit(posts, labels_for(model, types), groups=groups), posts).mean()
        for groups in (None, authors)
    )
    assert honest < leaky / 3


def test_naive_bayes_does_not_collapse_onto_a_rare_type():
    X, y = chatty_and_terse()
    predicted = NaiveBayesClassifier().fit(X[:1000], y[:1000]).predict(X[1000:])
    assert max(np.mean(predicted == code) - np.mean(y == code) for code in set(y)) < 0.15


def test_a_script_that_many_training_users_write_is_read():
    X = [f"{word} 오늘 {n}" for n in range(20) for word in ("커피", "산책")]
    model = TfidfSVMClassifier().fit(X, ["busy", "calm"] * 20)
    assert model.predict(["커피", "산책"]).tolist() == ["busy", "calm"]
    assert model.assess(["coffee 3"]).evidence == 0


def test_labels_that_alternate_do_not_bias_short_users():
    # Users without a cue word all get about the same score, and so the same answer. With this
    # much signal they are too few to move the shares.
    X, y = make_users(2400, n_posts=12, signal=0.3, random_state=0)
    by_letter = [[u for u, code in zip(X, y, strict=True) if code[2] == c][:700] for c in "TF"]
    pairs = [user for pair in zip(*by_letter, strict=True) for user in pair]
    model = MBTIClassifier().fit(pairs[:800], ["T", "F"] * 400)
    short = model.predict_proba([user[:2] for user in pairs[800:]])
    assert short.argmax(axis=1).mean() == pytest.approx(0.5, abs=0.08)
    assert short[:, 0].mean() == pytest.approx(0.5, abs=0.03)


def test_the_wrapper_after_a_vectorizer_knows_an_empty_row(users):
    model = make_pipeline(PostVectorizer(), MultiTraitWrapper(LogisticRegression())).fit(*users[:2])
    with pytest.warns(UserWarning, match="2 of 2 users"):
        shares = model.predict_proba(["", "안녕"]) @ poles_of(model.classes_)
    np.testing.assert_allclose(shares[1], poles_of(users[1]).mean(axis=0), atol=0.01)
