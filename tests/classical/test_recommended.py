import numpy as np
import pytest
from scipy import sparse
from scipy.special import logit

from mbtikit import MBTIClassifier, PostEncoder
from mbtikit._core.mbti import poles_of
from mbtikit.classical import _ridge_solver as _ridge
from mbtikit.datasets import make_users

X, Y = make_users(1600, n_posts=10, signal=0.02, random_state=0)


def test_the_solver_equals_the_dense_formula(monkeypatch):
    monkeypatch.setattr(_ridge, "_NEGLIGIBLE_SHARE", 1e-6)
    rng = np.random.default_rng(0)
    features, targets = rng.random((40, 60), np.float32) ** 4, rng.integers(2, size=(40, 2))
    weights, held = rng.uniform(0.5, 2, 40), np.arange(10)
    blocks = [sparse.csr_matrix(part) for part in np.hsplit(features, [25])]
    solution = _ridge.solve(blocks, targets, targets, weights, [held], np.array([1.5]))

    def dense(rows):
        A, w = features[rows], weights[rows] / weights[rows].mean()
        mean = np.average(A, 0, w)
        variance = np.average((A - mean) ** 2, 0, w)
        centred = targets[rows] - np.average(targets[rows], 0, w)
        unit = w[:, None] * centred / np.linalg.norm(w[:, None] * centred, axis=0)
        relevance = (((A.T @ unit) ** 2).sum(axis=1) / variance + 1) ** 1.25
        prior = np.diag(relevance / (relevance @ variance))
        for block in (np.arange(60) < 25, np.arange(60) >= 25):
            pull = prior @ (mean * block)
            prior -= np.outer(pull, pull) / (pull @ mean)
        A, centred = np.sqrt(w)[:, None] * A, np.sqrt(w)[:, None] * centred
        kernel = A @ prior @ A.T
        damped = kernel @ kernel @ kernel + 1.5**3 * np.eye(len(A))
        return prior @ A.T @ np.linalg.solve(damped, kernel @ kernel @ centred)

    coef = np.concatenate(solution.coefs)
    np.testing.assert_allclose(coef[:, 0], dense(np.arange(40)), atol=1e-4)
    np.testing.assert_allclose(coef[:, 1], dense(np.arange(10, 40)), atol=1e-4)


def test_stopping_the_solver_early_changes_next_to_nothing(monkeypatch):
    def probabilities():
        return MBTIClassifier().fit(X[:400], Y[:400]).predict_trait_proba(X[400:800])

    early = probabilities()
    monkeypatch.setattr(_ridge, "_NEGLIGIBLE_SHARE", 0)
    assert 0 < abs(early - probabilities()).max() < 0.02


def test_the_number_of_threads_changes_nothing(monkeypatch):
    monkeypatch.setattr("mbtikit._core.users._BYTES_WORTH_THREADS", 0)
    monkeypatch.setattr(_ridge, "_VALUES_WORTH_THREADS", 0)
    users = [[*posts, f"I’m {code}", "INTP"] for posts, code in zip(X[:300], Y, strict=False)]
    results = []
    for threads in (1, 3):
        monkeypatch.setattr("pyarrow.cpu_count", lambda threads=threads: threads)
        results.append(MBTIClassifier().fit(users, Y[:300]).predict_trait_proba(users))
    np.testing.assert_array_equal(*results)


def test_cut_offs_raise_macro_f1_and_none_is_calibrated():
    tuned, calibrated = (
        MBTIClassifier(class_weight=w).fit(X[:800], Y[:800]) for w in ("auto", None)
    )
    assert tuned.score(X[800:], Y[800:]) > calibrated.score(X[800:], Y[800:])
    for shares, poles in zip(
        calibrated.predict_trait_proba(X[800:]).T, poles_of(Y[800:]).T, strict=True
    ):
        assert np.abs(np.bincount((shares * 5).astype(int), shares - poles)).sum() / 800 < 0.08
    np.testing.assert_allclose(
        calibrated.predict_trait_proba([""])[0], poles_of(Y[:800]).mean(axis=0)
    )
    np.testing.assert_allclose(tuned.predict_trait_proba([""]), 0.5)


def test_a_class_weight_multiplies_the_odds():
    plain, weighted = (
        logit(MBTIClassifier(class_weight=w).fit(X[:99], Y[:99]).predict_trait_proba(X[:5]))
        for w in (None, {"E": 3, "P": 2})
    )
    np.testing.assert_allclose(np.exp(weighted - plain), [[3, 1, 1, 0.5]] * 5, rtol=1e-4)


@pytest.mark.parametrize("trained_on", [5, 50])
def test_five_posts_give_less_confidence_than_fifty(trained_on):
    users, y = make_users(260, n_posts=100, signal=0.03, random_state=0)
    model = MBTIClassifier().fit([posts[:trained_on] for posts in users[:200]], y[:200])
    few, many = (
        np.abs(model.predict_trait_proba([u[:n] for u in users[200:]]) - 0.5) for n in (5, 50)
    )
    assert few.mean() < 0.9 * many.mean()
    # Raw scores shrink with the text too, but by far less than this.
    assert many.mean() - few.mean() > 0.06


def test_many_labels(users):
    labels, unseen = (np.array([f"kind {code[2:]}" for code in y]) for y in users[1::2])
    assert MBTIClassifier().fit(users[0], labels).score(users[2], unseen) > 0.85


def test_an_encoder_adds_masked_features(backbone, users):
    model = MBTIClassifier(encoder=backbone(), mask="jargon").fit(*users[:2])
    assert isinstance(model.features_[-1], PostEncoder)
    assert model.coef_[:, -48:].all()
    assert model.score(*users[2:]) > 0.9
    first, second = (model.predict_proba([f"an {word} here"]) for word in ("INTJ", "extravert"))
    np.testing.assert_array_equal(first, second)


def test_text_without_words_is_refused():
    with pytest.raises(ValueError, match="no words"):
        MBTIClassifier().fit(["", "INTJ"], ["ESFP", "INTJ"])
