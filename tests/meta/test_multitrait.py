import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from mbtikit import TYPES, MultiTraitWrapper, PostVectorizer, TfidfSVMClassifier, TypeMasker
from mbtikit._core.mbti import letters_of, poles_of
from mbtikit.evaluation import compare


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    y = rng.choice(TYPES, 240, p=np.arange(1, 17) / 136)
    return poles_of(y) + rng.normal(0, 0.5, (240, 4)), y


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.weights_, self.classes_ = X, sample_weight, np.unique(y)
        return self

    def predict(self, X):
        self.asked_ = X
        return np.ones(len(X), int)


class Fussy(LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.8).astype(int)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame, np.ndarray.tolist])
def test_numeric_input(table, form):
    X, y = table
    weights = np.arange(len(y)) % 3
    model = MultiTraitWrapper(LogisticRegression(tol=1e-8)).fit(form(X), y, weights)
    by_hand = [
        LogisticRegression(tol=1e-8).fit(X, poles, weights).predict_proba(X)[:, 1]
        for poles in poles_of(y).T
    ]
    np.testing.assert_allclose(model.predict_trait_proba(form(X)).T, by_hand, atol=1e-5)
    with pytest.raises(ValueError, match="numeric matrix"):
        model.predict(["some text"])


@pytest.mark.parametrize(
    "member",
    [
        LinearSVC(),
        DecisionTreeClassifier(),
        KNeighborsClassifier(2),
        Fussy(),
        GridSearchCV(LogisticRegression(), {"fit_intercept": [True, False]}),
        TunedThresholdClassifierCV(LogisticRegression(), cv=3),
        TunedThresholdClassifierCV(LinearSVC(), cv=3),
        FixedThresholdClassifier(
            LogisticRegression(), threshold=1.5, response_method="decision_function"
        ),
        make_pipeline(
            StandardScaler(),
            "passthrough",
            FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
        ),
    ],
    ids=lambda member: type(member).__name__,
)
def test_letters_are_the_members_own_predictions(table, member):
    X, y = table
    model = MultiTraitWrapper(member).fit(X, y)
    poles = np.column_stack([fitted.predict(X) for fitted in model.estimators_])
    np.testing.assert_array_equal(model.predict_traits(X), letters_of(poles))
    np.testing.assert_array_equal(
        model.classes_[model.decision_function(X).argmax(1)], model.predict(X)
    )
    assert hasattr(model, "predict_proba") == hasattr(member, "predict_proba")
    assert hasattr(model, "predict_trait_proba") == hasattr(member, "predict_proba")
    if hasattr(model, "predict_proba"):
        np.testing.assert_array_equal(model.predict_trait_proba(X) > 0.5, poles)


def test_a_cut_off_shifts_the_odds(table):
    plain = MultiTraitWrapper(LogisticRegression()).fit(*table).predict_trait_proba(table[0])
    member = FixedThresholdClassifier(LogisticRegression(), threshold=0.8)
    shifted = MultiTraitWrapper(member).fit(*table).predict_trait_proba(table[0])
    np.testing.assert_allclose(shifted / (1 - shifted), plain / (1 - plain) / 4, rtol=1e-6)


def test_a_member_with_only_predict(table):
    assert set(MultiTraitWrapper(Spy()).fit(*table).predict(table[0])) == {"ESTJ"}


def test_each_trait_is_tuned_alone(table):
    search = GridSearchCV(DecisionTreeClassifier(max_depth=1), {"max_depth": [1, 6]})
    X, y = table[0].copy(), table[1]
    noise = np.random.default_rng(0).integers(2, size=len(y))
    X[:, 0], X[:, 1], X[:, 2] = poles_of(y)[:, 0], poles_of(y)[:, 1] ^ noise, noise
    members = MultiTraitWrapper(search).fit(X[:, :3], y).estimators_
    assert [member.best_params_["max_depth"] for member in members[:2]] == [1, 6]


@pytest.mark.parametrize(
    ("mask", "expected"),
    [("auto", "Ni ||| b"), ("jargon", "b"), (None, "Ni ||| b INTJ")],
)
def test_other_estimators_get_one_masked_string_a_user(mask, expected):
    model = MultiTraitWrapper(Spy(), mask=mask).fit([["b INTJ", "Ni"], "c"], ["INTJ", "ESFP"])
    assert [expected, "c"] == model.estimators_[0].X_
    model.predict([["b INTJ", "Ni"]])
    assert [expected] == model.estimators_[0].asked_


def test_a_union_with_a_foreign_vectorizer_is_masked():
    union = make_union(PostVectorizer(), TfidfVectorizer())
    model = MultiTraitWrapper(make_pipeline(union, LinearSVC()))
    model.fit(["an intj", "an esfp"], ["INTJ", "ESFP"])
    assert len(model.estimators_[0][0].get_feature_names_out()) == 2


@pytest.mark.parametrize(
    "member", [TfidfSVMClassifier(), make_pipeline(PostVectorizer(), LogisticRegression())]
)
def test_features_are_extracted_once_and_members_stand_alone(users, member, monkeypatch):
    calls = []
    tokenize = PostVectorizer._tokenize
    monkeypatch.setattr(PostVectorizer, "_tokenize", lambda *a: calls.append(1) or tokenize(*a))
    model = MultiTraitWrapper(member).fit(*users[:2])
    probabilities = model.predict_trait_proba(users[2])
    # Training, then our classifier's excerpts, then prediction.
    assert len(calls) == 2 + isinstance(member, TfidfSVMClassifier)
    alone = clone(member).fit(users[0], poles_of(users[1])[:, 2])
    for third in (alone, model.estimators_[2]):
        np.testing.assert_allclose(third.predict_proba(users[2])[:, 1], probabilities[:, 2], 1e-5)


def test_scikit_learns_vectorizers_are_shared_but_a_selector_is_not(users):
    member = make_pipeline(TfidfVectorizer(), SelectKBest(k=10), LinearSVC())
    model = MultiTraitWrapper(member).fit(*users[:2])
    first, second = model.estimators_[:2]
    assert first[0] is second[0]
    assert set(first[:-1].get_feature_names_out()) != set(second[:-1].get_feature_names_out())
    assert model.score(*users[2:]) > 0.9


def test_a_search_over_our_estimator_as_the_member(users):
    search = GridSearchCV(TfidfSVMClassifier(), {"C": [0.1, 1]}, cv=2)
    assert MultiTraitWrapper(search).fit(*users[:2]).score(*users[2:]) > 0.9


def test_two_jobs_give_the_same_model(users):
    one, two = (
        MultiTraitWrapper(TfidfSVMClassifier(), n_jobs=n).fit(*users[:2]).predict_proba(users[2])
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


def test_members_that_share_features_get_the_weights_and_groups(users):
    given = {"sample_weight": 1 + np.arange(180) % 3, "groups": np.arange(180) // 2}
    member = MultiTraitWrapper(TfidfSVMClassifier()).fit(*users[:2], **given).estimators_[2]
    alone = TfidfSVMClassifier().fit(users[0], poles_of(users[1])[:, 2], **given)
    np.testing.assert_allclose(member.predict_proba(users[2]), alone.predict_proba(users[2]), 1e-5)


def test_sample_weight_reaches_the_classifier(table):
    weights = np.arange(1.0, 241)
    pipeline = make_pipeline(StandardScaler(), Spy())
    search = GridSearchCV(pipeline, {}, scoring="accuracy")
    fitted = MultiTraitWrapper(search).fit(*table, weights).estimators_[0].best_estimator_
    np.testing.assert_array_equal(fitted[-1].weights_, weights)
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(Spy().set_fit_request(sample_weight=True))
        fitted = MultiTraitWrapper(routed).fit(*table, weights).estimators_[0]
    np.testing.assert_array_equal(fitted[-1].weights_, weights)
    with pytest.raises(ValueError, match=r"KNeighborsClassifier\.fit takes none"):
        MultiTraitWrapper(KNeighborsClassifier()).fit(*table, weights)


def test_groups_stay_together_in_a_members_search(table):
    # Each author appears three times with random features, so only a leak can beat chance.
    X = np.repeat(np.random.default_rng(0).normal(size=(80, 4)), 3, axis=0)
    order = np.random.default_rng(1).permutation(240)
    X, y, groups = X[order], np.repeat(table[1][:80], 3)[order], np.arange(240)[order] // 3
    search = GridSearchCV(KNeighborsClassifier(1), {})
    assert MultiTraitWrapper(search).fit(X, y).estimators_[2].best_score_ > 0.9
    assert MultiTraitWrapper(search).fit(X, y, groups=groups).estimators_[2].best_score_ < 0.7
    with pytest.raises(ValueError, match="both sides"):
        MultiTraitWrapper(search.set_params(cv=KFold(3))).fit(X, y, groups=groups)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_our_estimator_inside_a_search(users, routing):
    rows_per_author = set()

    class Watched(TfidfSVMClassifier):
        def fit(self, X, y, sample_weight=None, groups=None):
            rows_per_author.update(np.unique_counts(groups).counts)
            return super().fit(X, y, sample_weight, groups)

    model = MultiTraitWrapper(GridSearchCV(Watched(), {}, cv=2))
    with config_context(enable_metadata_routing=routing):
        model.fit(*users[:2], groups=np.arange(180) // 2)
    assert rows_per_author == {2}


def test_sample_weight_reaches_inside_thresholds_and_ensembles(table):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    weights = np.where(np.char.startswith(table[1], "E"), 50.0, 1.0)
    for member in [
        VotingClassifier([("a", pipeline)], voting="soft"),
        FixedThresholdClassifier(pipeline),
    ]:
        plain, weighted = (MultiTraitWrapper(member).fit(*table, w) for w in (None, weights))
        shift = weighted.predict_trait_proba(table[0]) - plain.predict_trait_proba(table[0])
        assert shift[:, 0].mean() > 0.1
    tuned = MultiTraitWrapper(TunedThresholdClassifierCV(pipeline)).fit(*table, weights)
    assert tuned.estimators_[0].estimator_[-1].intercept_ > 0  # E is the rarer letter


def test_a_class_weight_favours_its_own_letter_alone(table):
    plain, weighted = (
        MultiTraitWrapper(LogisticRegression(class_weight=weights)).fit(*table)
        for weights in (None, {"S": 9})
    )
    shift = weighted.predict_trait_proba(table[0]) - plain.predict_trait_proba(table[0])
    assert shift[:, 1].mean() > 0.1
    assert not shift[:, [0, 2, 3]].any()


@pytest.mark.parametrize(("class_weight", "expected"), [(None, 0.25), ("balanced", 0.5)])
def test_a_user_without_text_gets_the_weighted_base_rate(class_weight, expected):
    member = make_pipeline(TfidfVectorizer(), LogisticRegression(class_weight=class_weight))
    model = MultiTraitWrapper(member).fit(["tea", "rain", "book", "party"], ["INFP"] * 3 + ["ESTJ"])
    with pytest.warns(UserWarning, match="no text"):
        np.testing.assert_allclose(model.predict_trait_proba([""]), expected, atol=1e-6)


def test_letters_in_a_grid_of_class_weights(table):
    search = GridSearchCV(LogisticRegression(), {"class_weight": ({"E": 9},)})
    members = MultiTraitWrapper(search).fit(*table).estimators_
    assert [m.best_estimator_.class_weight for m in members[:2]] == [{0: 1, 1: 9}, {0: 1, 1: 1}]


@pytest.mark.parametrize("container", [list, np.array])
def test_a_search_that_drops_the_masker_is_masked(users, container):
    pipeline = make_pipeline(TypeMasker(), TfidfVectorizer(), LinearSVC())
    search = GridSearchCV(pipeline, {"typemasker": container(["passthrough"])}, cv=2)
    model = MultiTraitWrapper(search).fit([[*posts, "intj"] for posts in users[0]], users[1])
    assert "intj" not in model.estimators_[0].best_estimator_[1].vocabulary_


def test_post_order_has_no_effect_after_our_masker(users):
    member = make_pipeline(TypeMasker(), TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression())
    model = MultiTraitWrapper(member).fit(*users[:2])
    first, second = model.predict_proba([["INTJ quiet", "Ha the"], ["Ha the", "ESFP quiet"]])
    np.testing.assert_array_equal(first, second)


def test_an_explicit_mask_on_a_numeric_matrix_is_refused(table):
    with pytest.raises(ValueError, match=r"numeric matrix.*TypeMasker"):
        MultiTraitWrapper(LinearSVC(), mask="types").fit(*table)
    assert MultiTraitWrapper(LinearSVC(), mask=None).fit(*table).score(*table) > 0.7


def test_decision_function_gives_log_probabilities(table):
    model = MultiTraitWrapper(LogisticRegression()).fit(*table)
    np.testing.assert_allclose(
        np.exp(model.decision_function(table[0])), model.predict_proba(table[0])
    )


@pytest.mark.parametrize("in_frame", [False, True])
def test_copies_of_a_user_stay_together_in_a_members_search(in_frame):
    rng = np.random.default_rng(0)
    X, y = [f"name{i} word{i % 7}" for i in range(60)] * 3, np.tile(rng.choice(TYPES, 60), 3)
    words = TfidfVectorizer()
    if in_frame:
        X, words = pd.DataFrame({"posts": X}), make_column_transformer((words, "posts"))
    nearest = make_pipeline(words, KNeighborsClassifier(1))
    for cv in (3, KFold(4, shuffle=True, random_state=0)):
        members = MultiTraitWrapper(GridSearchCV(nearest, {}, cv=cv)).fit(X, y).estimators_
        assert np.mean([member.best_score_ for member in members]) < 0.65


def test_cross_val_score_never_rewards_the_majority(table):
    scores = cross_val_score(MultiTraitWrapper(Spy()), *table, cv=KFold(3))
    assert scores.max() < 0.5


def test_refuses_a_regressor_and_labels_that_are_not_types(table):
    with pytest.raises(ValueError, match="classifier"):
        MultiTraitWrapper(LinearRegression()).fit(*table)
    with pytest.raises(ValueError, match="MBTI types"):
        MultiTraitWrapper(LinearSVC()).fit(table[0], ["cat", "dog"] * 120)


def test_a_frame_for_a_column_transformer_has_its_text_masked():
    rng = np.random.default_rng(0)
    y = rng.choice(TYPES, 200)
    frame = pd.DataFrame(
        {
            "posts": [[f"I am {code}", f"day {row}"] for row, code in enumerate(y)],
            "age": 20 + 30 * poles_of(y)[:, 3],
            "land": rng.choice(["ES", "KR", None], 200),
        },
        index=np.arange(200)[::-1],
    )
    columns = make_column_transformer(
        (TfidfVectorizer(), "posts"), (StandardScaler(), ["age"]), (OneHotEncoder(), ["land"])
    )
    member, before = make_pipeline(columns, LogisticRegression()), frame.copy()
    model = MultiTraitWrapper(member).fit(frame[:150], y[:150], np.arange(150) % 9)
    right = (model.predict_traits(frame[150:]) == letters_of(poles_of(y[150:]))).mean(axis=0)
    assert right[3] == 1 > 0.7 > right[:3].max()
    assert frame.equals(before)
    models = {"wrapped": model, "plain": member, "leaky": clone(model).set_params(mask=None)}
    table = compare(models, frame, y, cv=2)
    assert table.EI["leaky"] > 0.9 > 0.65 > table.EI[["wrapped", "plain"]].max()


def test_a_frames_text_is_masked_in_prediction_too():
    columns = make_column_transformer(("passthrough", ["posts"]))
    frame = pd.DataFrame({"posts": ["an INTJ here", "an ESFP there"], "age": [20, 30]})
    model = MultiTraitWrapper(make_pipeline(columns, Spy())).fit(frame, ["INTJ", "ESFP"])
    model.predict(frame)
    asked = model.estimators_[0][-1].asked_[:, 0]
    assert [text.split() for text in asked] == [["an", "here"], ["an", "there"]]
