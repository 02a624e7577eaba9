import sys

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from mbtikit import (
    BagOfWordsSGDClassifier,
    MultiTraitWrapper,
    NaiveBayesClassifier,
    PostVectorizer,
    SubwordEmbedder,
    SubwordLogisticClassifier,
    TfidfSVMClassifier,
    TfidfXGBClassifier,
)
from mbtikit._core.mbti import poles_of
from mbtikit._core.rows import Rows
from mbtikit.classical._linear import LinearHead
from mbtikit.classical._sgd import Descent
from mbtikit.datasets import make_users
from tests.estimators import ANY_LABELS, build


@pytest.fixture(scope="module")
def noisy():
    X, y = make_users(900, n_posts=4, signal=0.05, random_state=0)
    return X[:500], y[:500], X[500:], y[500:]


def letter(y, trait):
    return np.array([code[trait] for code in y])


@pytest.mark.parametrize("case", ANY_LABELS)
def test_each_works_in_the_wrapper(case, backbone, users):
    # Two traits, because each costs a whole fit.
    y, truth = (poles_of(types)[:, 2:] for types in users[1::2])
    assert MultiTraitWrapper(build(case, backbone)).fit(users[0], y).score(users[2], truth) > 0.8


def test_naive_bayes_equals_a_hand_calculation():
    X, y = ["tea tea rain", "tea", "coffee rain"], ["calm", "calm", "busy"]
    # Three words, add-one: calm has 4 tokens (tea 3, rain 1), busy has 2 (coffee 1, rain 1).
    calm = 2 / 3 * (4 / 7) ** 2 * (1 / 7)
    busy = 1 / 3 * (1 / 5) ** 2 * (2 / 5)
    model = NaiveBayesClassifier(vectorizer=PostVectorizer(weighting="count"), class_weight=None)
    model.fit(X, y)
    expected = np.array([[busy, calm]]) / (busy + calm)
    np.testing.assert_allclose(model.predict_proba(["tea coffee tea unseen"]), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_weighted_naive_bayes_equals_scikit_learns(users, n_classes):
    X, rng = users[0], np.random.default_rng(0)
    y, weights = np.arange(len(X)) % n_classes, rng.uniform(0.5, 2, len(X))
    ours = NaiveBayesClassifier(alpha=0.3, class_weight=None).fit(X, y, weights)
    theirs = MultinomialNB(alpha=0.3).fit(features := ours.features_.transform(X), y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(features), atol=1e-6)


def test_svm_predicts_as_linear_svc(noisy):
    vectorizer, y = PostVectorizer(), letter(noisy[1], 2)
    ours = TfidfSVMClassifier(C=1.0, vectorizer=vectorizer, class_weight=None).fit(noisy[0], y)
    theirs = LinearSVC().fit(vectorizer.fit_transform(noisy[0]), y)
    assert (ours.predict(noisy[2]) == theirs.predict(vectorizer.transform(noisy[2]))).mean() > 0.98


@pytest.mark.parametrize(
    "model", [TfidfSVMClassifier(), NaiveBayesClassifier(), BagOfWordsSGDClassifier(loss="hinge")]
)
def test_probabilities_beat_a_coin(model, noisy):
    probabilities = clone(model).fit(noisy[0], letter(noisy[1], 2)).predict_proba(noisy[2])
    assert log_loss(letter(noisy[3], 2), probabilities) < 0.6


def test_the_automatic_cut_off_helps_a_skewed_trait():
    X, y = make_users(4000, n_posts=2, signal=0.06, random_state=0)
    y = letter(y, 1)

    def score(class_weight):
        model = TfidfSVMClassifier(class_weight=class_weight).fit(X[:2000], y[:2000])
        return model.score(X[2000:], y[2000:])

    assert score("auto") > max(score("balanced"), score(None)) + 0.01


@pytest.mark.parametrize("n_classes", [2, 3])
def test_sgd_converges_to_logistic_regression(noisy, n_classes):
    y = np.unique(noisy[1], return_inverse=True)[1] % n_classes
    ours = BagOfWordsSGDClassifier(alpha=0.01, max_epochs=200, batch_size=100, class_weight=None)
    features = ours.fit(noisy[0], y).features_
    theirs = LogisticRegression(alpha=0.01 * len(y), tol=1e-8).fit(features.transform(noisy[0]), y)
    expected = theirs.predict_proba(features.transform(noisy[2]))
    np.testing.assert_allclose(ours.predict_proba(noisy[2]), expected, atol=0.02)


def test_a_hinge_step_equals_a_hand_calculation():
    features, start = sparse.csr_array([[1.0, 0.0], [0.0, 3.0]]), np.array([[2.0, 0.0]])
    descent = Descent(
        LinearHead(start, np.zeros(1)), features, np.array([0.5, 1.5]), "hinge", 0.1, 0
    )
    descent.step(np.arange(2), np.array([1, 0]), np.ones(2), rate=0.2)
    # The first row is past its margin. The second, centred to (-0.5, 1.5), pulls by rate / 2.
    coef = [2 * 0.98 + 0.05, -0.15]
    np.testing.assert_allclose(descent.model().coef, [coef])
    np.testing.assert_allclose(descent.model().intercept, [1 - 0.1 - np.dot(coef, [0.5, 1.5])])


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("inverse", 1 / (0.01 * (np.arange(4) + 200))), ("constant", [0.5] * 4)],
)
def test_the_surveys_rates(schedule, expected, monkeypatch):
    rates, step = [], Descent.step
    monkeypatch.setattr(Descent, "step", lambda *args: (rates.append(args[-1]), step(*args)))
    model = BagOfWordsSGDClassifier(alpha=0.01, learning_rate=0.5, schedule=schedule, batch_size=1)
    model.partial_fit(["tea", "tea rain", "coffee", "coffee rain"], [0, 0, 1, 1], classes=[0, 1])
    np.testing.assert_allclose(rates, expected)


def test_partial_fit(users):
    X, y = users[0], letter(users[1], 2)
    model = BagOfWordsSGDClassifier()
    with pytest.raises(ValueError, match="classes="):
        model.partial_fit(X, y)
    assert not hasattr(model, "features_")
    for start in [0, 60, 120] * 4:
        model.partial_fit(X[start : start + 60], y[start : start + 60], classes=["T", "F"])
    assert model.n_steps_ == 24
    assert model.score(users[2], letter(users[3], 2)) > 0.9
    with pytest.raises(ValueError, match=r"\['X'\]"):
        model.partial_fit(X[:1], ["X"])


def test_partial_fit_learns_from_one_user_at_a_time(users):
    X, y = users[0], letter(users[1], 2)
    model = BagOfWordsSGDClassifier(learning_rate=1.0)
    model.partial_fit(X[:20], np.resize(["F", "T"], 20), classes=["F", "T"])
    for posts, label in zip(X, y, strict=True):
        model.partial_fit([posts], [label])
    assert model.score(users[2], letter(users[3], 2)) > 0.85


def test_partial_fit_goes_on_from_fit(users):
    model = BagOfWordsSGDClassifier().fit(users[0], letter(users[1], 1))
    before = model.predict_proba(users[2])
    model.set_params(learning_rate=1e-9).partial_fit(users[0][:1], letter(users[1][:1], 1))
    np.testing.assert_allclose(model.predict_proba(users[2]), before, atol=1e-6)
    model.set_params(learning_rate=1.0, schedule="constant").partial_fit(users[2], ["S"] * 80)
    assert (model.predict_proba(users[2]) > before)[:, 1].mean() > 0.9


@pytest.mark.parametrize("sizes", [(100, 9, 30), (10, 20), (1, 1000), (7, 8)])
def test_equalising_leaves_no_class_twice_another(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = Rows(labels, np.ones(len(labels)), labels)
    drawn, _ = rows.equalized(np.arange(len(labels)), np.random.default_rng(0))
    after = np.bincount(labels[drawn])
    assert after.max() < 2 * after.min()
    assert np.bincount(labels[np.unique(drawn)]).tolist() == np.minimum(sizes, after).tolist()


@pytest.mark.parametrize("cls", [NaiveBayesClassifier, BagOfWordsSGDClassifier])
def test_equalize_evens_out_the_prior(cls):
    X, y = ["same words"] * 90, ["common"] * 80 + ["rare"] * 10
    plain, equalized = (
        cls(class_weight=None, equalize=on).fit(X, y).predict_proba(X[:1])[0, 1]
        for on in (False, True)
    )
    assert plain < 0.25 < equalized


def test_subword_logistic_learns_gender_from_arabic_suffixes():
    rng = np.random.default_rng(0)
    stems, fillers = ["سعيد", "متعب", "مشغول", "جاهز", "ذاهب"], ["أنا", "اليوم", "جدا", "الآن", "؟"]
    y = rng.choice(["female", "male"], 160)
    X = [
        [
            f"{' '.join(rng.choice(fillers, 3))} {rng.choice(stems)}{'ة' * (label == 'female')}"
            for _ in range(10)
        ]
        for label in y
    ]
    assert SubwordLogisticClassifier().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9


def test_subword_logistic_as_published_has_liblinears_objective(users, tmp_path):
    (tmp_path / "words.txt").write_text("logic 9 0\nheart 0 9\nthe 1 1\n")
    embedder, y = SubwordEmbedder(vectors=tmp_path / "words.txt"), letter(users[1], 2)
    ours = SubwordLogisticClassifier(C=1.0, standardize=False, embedder=embedder, class_weight=None)
    features, signs = embedder.fit_transform(users[0]), np.where(y == "T", 1, -1)
    padded = np.column_stack([features, np.ones(len(y))])  # the intercept is penalised too
    best = optimize.minimize(
        lambda w: w @ w / 2 - special.log_expit(signs * (padded @ w)).sum(), np.zeros(3)
    )
    expected = special.expit(padded @ best.x)
    known, actual = features.any(axis=1), ours.fit(users[0], y).predict_proba(users[0])
    np.testing.assert_allclose(actual[known, 1], expected[known], atol=1e-5)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(ImportError, match=r'pip install "mbtikit\[xgboost\]"'):
        TfidfXGBClassifier().fit(["aa", "bb"], [0, 1])
