import copy

import numpy as np
import pandas as pd
import pytest
from sklearn import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from mbtikit import (
    TRAITS,
    MBTIClassifier,
    MultiTraitWrapper,
    TfidfSVMClassifier,
    TypeMasker,
    load,
    save,
)
from mbtikit._core.calibration import Scores
from mbtikit._core.mbti import poles_of
from mbtikit.datasets import make_users
from mbtikit.evaluation import compare
from mbtikit.inspection import explain, top_terms

LARGE = make_users(300, n_posts=4, signal=0.1, random_state=1)
SMALL = make_users(40, n_posts=4, signal=0.1, random_state=2)
UNSEEN = make_users(200, n_posts=4, signal=0.1, random_state=3)


@pytest.fixture(scope="module")
def prior():
    return FrozenEstimator(MBTIClassifier().fit(*LARGE))


@pytest.fixture(scope="module")
def model(prior):
    return MBTIClassifier(prior=prior).fit(*SMALL)


@pytest.fixture(scope="module")
def alone():
    return MBTIClassifier().fit(*SMALL).score(*UNSEEN)


def test_a_good_prior_helps_and_a_useless_one_does_no_harm(model, alone):
    assert model.score(*UNSEEN) > alone + 0.05
    useless = MBTIClassifier().fit(LARGE[0], np.random.default_rng(0).permutation(LARGE[1]))
    assert MBTIClassifier(prior=FrozenEstimator(useless)).fit(*SMALL).score(*UNSEEN) > alone - 0.03


def test_a_prior_that_is_always_wrong_is_dropped():
    opposite = [code.translate(str.maketrans("EISNTFJP", "IENSFTPJ")) for code in LARGE[1]]
    wrong = FrozenEstimator(MBTIClassifier().fit(LARGE[0], opposite))
    assert MBTIClassifier(prior=wrong).fit(*SMALL).prior_model_ is None


def test_the_cut_offs_are_the_new_sites(prior, alone):
    skewed = copy.deepcopy(prior.estimator)
    skewed.raw_intercept_ += (
        2 * skewed.assess(SMALL[0]).outputs.std(0) / skewed.calibration_.slopes[-1]
    )
    moved = MBTIClassifier(prior=FrozenEstimator(skewed)).fit(*SMALL)
    assert moved.score(*UNSEEN) > skewed.score(*UNSEEN) + 0.2
    assert moved.score(*UNSEEN) > alone + 0.03


@pytest.mark.parametrize("words", ["zymurgy", "논리"])
def test_words_that_only_the_prior_knows_are_evidence(words):
    X = [posts + [words] * (code[2] == "T") for posts, code in zip(*LARGE, strict=True)]
    X = [[post * 20 if post == "논리" else post for post in posts] for posts in X]
    knowing = FrozenEstimator(MBTIClassifier().fit(X, LARGE[1]))
    assert MBTIClassifier().fit(*SMALL).assess([words]).evidence[0] == 0
    model = MBTIClassifier(prior=knowing).fit(*SMALL)
    found, without = model.assess([words * 20 if words == "논리" else words]), model.assess([""])
    assert found.evidence[0] > 0 == without.evidence[0]
    assert found.outputs[0, 2] > 0


@pytest.mark.parametrize(
    "other",
    [
        MultiTraitWrapper(TfidfSVMClassifier()),
        TfidfSVMClassifier(),
        make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=1 / 30)),
    ],
)
def test_any_classifier_of_types_can_be_the_prior(other, alone):
    model = MBTIClassifier(
        prior=FrozenEstimator(clone(other).fit(list(map(" ".join, LARGE[0])), LARGE[1]))
    ).fit(*SMALL)
    assert model.score(*UNSEEN) > alone
    assert explain(model, ["the day", "logic and proof"]).posts.TF.idxmax() == 1


@pytest.mark.parametrize(
    "labels",
    [
        lambda y: np.array([code[2] for code in y]),
        lambda y: np.array([code[2:] for code in y]),
        lambda y: pd.DataFrame(poles_of(y), columns=list("abcd")).iloc[
            :, :: 1 if len(y) > 200 else -1
        ],
    ],
)
def test_other_labels_and_tables_in_any_order(labels):
    prior = FrozenEstimator(MBTIClassifier().fit(LARGE[0], labels(LARGE[1])))
    with_prior, without = (
        MBTIClassifier(prior=each)
        .fit(SMALL[0], labels(SMALL[1]))
        .score(UNSEEN[0], labels(UNSEEN[1]))
        for each in (prior, None)
    )
    assert with_prior > without


def test_it_clones_and_saves_and_needs_the_priors_file_no_more(model, prior, tmp_path):
    save(prior.estimator, tmp_path / "prior.skops")
    from_file = clone(MBTIClassifier(prior=tmp_path / "prior.skops")).fit(*SMALL)
    (tmp_path / "prior.skops").unlink()
    for each in (from_file, clone(model).fit(*SMALL)):
        save(each, tmp_path / "model.skops")
        loaded = load(tmp_path / "model.skops")
        np.testing.assert_array_equal(
            loaded.predict_proba(UNSEEN[0]), model.predict_proba(UNSEEN[0])
        )


def test_the_explanation_is_exact_through_both_models(model):
    user, prior = UNSEEN[0][0], model.prior_model_
    found, whole, theirs = explain(model, user), model.assess([user]), prior.assess([user])

    def at_zero(each, assessed, raw):
        blank = each.calibration_.apply(Scores(raw, assessed.evidence))
        return blank.outputs * assessed.gains / blank.gains

    expected = at_zero(
        model, whole, model.raw_prior_coef_ * at_zero(prior, theirs, np.zeros((1, 4)))
    )
    total = found.words[list(TRAITS)].sum() + expected[0]
    np.testing.assert_allclose(total, whole.outputs[0], atol=1e-4)
    np.testing.assert_allclose(found.traits.baseline, expected[0], atol=1e-4)
    assert {"logic", "proof"} <= set(top_terms(model).query("letter == 'T'").term)


def test_a_prior_of_other_questions_is_refused(prior):
    with pytest.raises(ValueError, match="same traits"):
        MBTIClassifier(prior=prior).fit(SMALL[0], [code[0] for code in SMALL[1]])
    with pytest.raises(ValueError, match="FrozenEstimator"):
        MBTIClassifier(prior=prior.estimator).fit(*SMALL)


def test_training_users_are_recognised_however_they_are_tidied():
    X = [
        [f"{post} As an INTJ, my Ni says https://a.example/{i}" for i, post in enumerate(posts)]
        for posts in make_users(40, n_posts=12, random_state=4)[0]
    ]
    X[0] = ["short words", "seldom longer", "nothing further"]
    model = MBTIClassifier().fit(X, SMALL[1])
    backwards = [[post.upper() for post in posts[::-1]] for posts in X]
    for users in (X, backwards, TypeMasker(mask="jargon").transform(X)):
        assert model.has_seen(users).all()
    assert model.has_seen([[*X[1], "a new post"]]).all()
    quoting = [max(X[1], key=len), *UNSEEN[0][0]]
    assert not model.has_seen([*UNSEEN[0], quoting, "", "short words"]).any()


def test_a_prior_that_has_seen_a_user_is_refused(prior, model, tmp_path):
    X, y = [*UNSEEN[0][:30], LARGE[0][7]], [*UNSEEN[1][:30], LARGE[1][7]]
    for each in (prior, FrozenEstimator(model)):
        with pytest.raises(ValueError, match=r"1 of these 31 users.*row 30.*leak"):
            MBTIClassifier(prior=each).fit(X, y)
    save(prior.estimator, path := tmp_path / "prior.skops")
    # The seen user is only ever tested, so no fit would notice.
    split = [(np.arange(25), np.arange(25, 31))]
    search = GridSearchCV(MBTIClassifier(), {"prior": [None, path]})
    for each in (prior, MBTIClassifier(prior=prior), MBTIClassifier(prior=path), search):
        with pytest.raises(ValueError, match=r"'ours'.*leak"):
            compare({"ours": each}, X, y, cv=split)
