"""y as a table of traits or of scores, through every model and tool that takes one."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score

from mbtikit import TYPES, MBTIClassifier, MultiTraitWrapper, TfidfSVMClassifier, TraitRegressor
from mbtikit._core.mbti import poles_of
from mbtikit.datasets import make_users
from mbtikit.evaluation import audit, compare
from mbtikit.inspection import explain, top_terms
from mbtikit.metrics import trait_f1_score, trait_f1_scorer, trait_report
from tests.estimators import REGRESSORS, TRAIT_MODELS, build, with_param

every_regressor = pytest.mark.parametrize("case", REGRESSORS)
FOLDS = KFold(3, shuffle=True, random_state=0)


def table(types):
    outgoing, _, logical, tidy = poles_of(types).T
    return pd.DataFrame(
        {"outgoing": np.where(outgoing, "y", "n"), "logical": logical, "tidy": tidy == 1}
    )


def scores(types):
    noise = np.random.default_rng(0).normal(0, 0.3, (len(types), 2))
    return pd.DataFrame(3 + poles_of(types)[:, 2:] * [2, -1] + noise, columns=["logic", "ease"])


@pytest.mark.parametrize("case", TRAIT_MODELS)
def test_a_table_follows_scikit_learns_multi_output_conventions(case, backbone, users):
    model, truth = clone(build(case, backbone)).fit(users[0], table(users[1])), table(users[3])
    predicted, by_trait = model.predict(users[2]), model.predict_proba(users[2])
    assert model.target_.names == list(truth)
    assert [each.tolist() for each in model.classes_] == [["n", "y"], [0, 1], [False, True]]
    for trait, (classes, shares) in enumerate(zip(model.classes_, by_trait, strict=True)):
        assert predicted[:, trait].tolist() == classes[shares.argmax(axis=1)].tolist()
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        np.testing.assert_allclose(model.predict_trait_proba(users[2])[:, trait], shares[:, 1])
    pairs = zip(truth, predicted.T.tolist(), strict=True)
    by_hand = np.mean([f1_score(truth[name], said, average="macro") for name, said in pairs])
    assert by_hand > 0.7
    for y in (truth, truth.to_numpy(), truth[["tidy", "outgoing", "logical"]]):
        assert model.score(users[2], y) == pytest.approx(by_hand)
        assert trait_f1_scorer(model, users[2], y) == pytest.approx(by_hand)


@pytest.mark.parametrize("model", [MBTIClassifier(), MultiTraitWrapper(TfidfSVMClassifier())])
def test_class_weight_names_a_tables_classes(model):
    X, y = make_users(160, n_posts=2, signal=0.02, random_state=3)

    def share_of_ones(class_weight):
        fitted = with_param(clone(model), "class_weight", class_weight).fit(
            X[:80], poles_of(y[:80])
        )
        return fitted.predict(X[80:]).mean(axis=0)

    assert (share_of_ones({1: 30}) > share_of_ones({0: 30})).all()
    _, _, third, fourth = share_of_ones([{}, {}, {1: 30}, {0: 30}])
    assert third > fourth + 0.1


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (MBTIClassifier(), [[0, 1], [1, 2], [0, 3], [1, 4]], "'trait1' holds 4.*TraitRegressor"),
        (MBTIClassifier(), [0.5, 1.5, 2.0, 3.0], "continuous.*TraitRegressor"),
        (MBTIClassifier(), pd.DataFrame({"a": [0, 1, 0, None], "b": 1}), r"Row 3 of y\['a'\]"),
        (TfidfSVMClassifier(), [[0, 1], [1, 0]] * 2, "1-D.*MultiTraitWrapper"),
        (TraitRegressor(), ["INFP", "ESTJ"] * 2, "numbers.*MBTIClassifier"),
        (TraitRegressor(), [1, 2, np.nan, 3], "Row 2"),
        (TraitRegressor(), [1, 2, np.inf, 3], "finite"),
    ],
)
def test_the_wrong_kind_of_y_is_refused_with_the_cure(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(["tea", "coffee", "rain", "sun"], y)


def test_a_column_of_one_class_is_predicted_as_that_class(users):
    y = np.c_[poles_of(users[1])[:, 2], np.zeros(180, int)]
    with pytest.warns(UserWarning, match="Every training user is 0"):
        model = MBTIClassifier().fit(users[0], y)
    assert model.predict_trait_proba(users[2])[:, 1].max() < 1e-9


def test_many_traits_still_leave_users_to_calibrate_on(users):
    noise = np.random.default_rng(0).integers(2, size=(180, 11))
    model = MBTIClassifier().fit(users[0], np.c_[poles_of(users[1])[:, 2], noise])
    distances = np.abs(model.predict_trait_proba(users[2]) - 0.5).mean(axis=0)
    assert distances[0] > 0.4 > 0.1 > distances[1:].max()


def test_sixteen_numbered_classes_are_ordinary_labels():
    y = np.arange(320) % 16
    X = [f"the topic{label} and filler{row}" for row, label in enumerate(y)]
    assert MBTIClassifier().fit(X[:240], y[:240]).score(X[240:], y[240:]) == 1
    wrapper = MultiTraitWrapper(TfidfSVMClassifier())
    with pytest.raises(ValueError, match=r"cannot be compared.*types="):
        compare({"one head": MBTIClassifier(), "four": wrapper}, X, y)


@every_regressor
def test_a_regressor_learns_scores_in_the_shape_of_y(case, backbone, users):
    model, y, truth = build(case, backbone), scores(users[1]), scores(users[3])
    predicted = model.fit(users[0], y).predict(users[2])
    assert model.score(users[2], truth[["ease", "logic"]]) == r2_score(truth, predicted) > 0.6
    assert model.fit(users[0], y.logic).predict(users[2]).shape == (80,)
    assert model.fit(users[0], y[["logic"]]).predict(users[2]).shape == (80, 1)
    plain = model.fit(users[0], y).predict(users[2])
    rescaled = model.fit(users[0], 1000 + 100 * y).predict(users[2])
    np.testing.assert_allclose((rescaled - 1000) / 100, plain, atol=1e-3)


@every_regressor
def test_scores_that_the_text_does_not_predict_stay_near_their_mean(case, backbone, users):
    noise = np.random.default_rng(0).normal(size=(180, 5))
    predicted = cross_val_predict(build(case, backbone), users[0], noise, cv=FOLDS)
    assert r2_score(noise, predicted) > -0.03


@every_regressor
def test_a_regressor_takes_weights_and_searches(case, backbone, users):
    model, y = build(case, backbone), scores(users[1]).logic
    expected = clone(model).fit(users[0], y).predict(users[2])
    model.fit(users[0] + users[2], np.r_[y, np.full(80, 99)], np.repeat([1, 0], [180, 80]))
    np.testing.assert_allclose(model.predict(users[2]), expected)
    assert GridSearchCV(model, {"alpha": [1, 3]}, cv=2).fit(users[0], y).best_score_ > 0.6


def test_the_tools_take_a_table(users):
    X, y = users[0], table(users[1])
    predicted = cross_val_predict(MBTIClassifier(), X, y, cv=FOLDS)
    compared = compare({"ours": MBTIClassifier()}, X, y, cv=FOLDS)
    report = trait_report(y, predicted)
    assert compared.f1["ours"] == pytest.approx(trait_f1_score(y, predicted))
    assert compared.tidy["ours"] == pytest.approx(report.f1["tidy"])
    assert report.index.tolist() == [*y, "mean", "all"]
    model = MBTIClassifier().fit(X, y)
    assert explain(model, "party friends crowd").traits.letter["outgoing"] == "y"
    assert "party" in top_terms(model).query("letter == 'y'").term.tolist()
    found = audit(X, y)
    assert found.skew["outgoing y"] == np.mean(y.outgoing == "y")
    assert found.scores["masked"] > 0.9


def test_the_tools_take_scores(users):
    X, y = users[0], scores(users[1])
    predicted = cross_val_predict(TraitRegressor(), X, y, cv=FOLDS)
    compared = compare({"ours": TraitRegressor()}, X, y, cv=FOLDS)
    report = trait_report(y, predicted)
    assert compared.index.tolist() == ["ours", "mean"]
    assert compared.r2["ours"] == pytest.approx(r2_score(y, predicted))
    assert compared.r["ours"] == pytest.approx(report.r["mean"])
    assert report.r["ease"] == pytest.approx(np.corrcoef(y.ease, predicted[:, 1])[0, 1])
    assert report.r2_low["mean"] < compared.r2["ours"] < report.r2_high["mean"]
    model = TraitRegressor().fit(X, y)
    found = explain(model, ["logic and proof", "a schedule"])
    assert found.traits.letter.tolist() == ["high", "low"]
    np.testing.assert_allclose(
        found.traits.score, model.predict(["logic and proof|||a schedule"])[0]
    )
    assert "proof" in top_terms(model).query("trait == 'logic' and letter == 'high'").term.tolist()
    assert audit(X, y).scores["masked"] == pytest.approx(
        cross_val_score(model, X, y).mean(), abs=0.1
    )


@pytest.mark.filterwarnings("ignore:Every training user")
def test_an_answer_that_a_fold_lacks(users):
    y = table(users[1]).assign(health=["ill"] + ["well"] * 179)
    model = MBTIClassifier().fit(users[0][1:], y[1:])
    assert model.classes_[3].tolist() == ["well"]
    np.testing.assert_allclose(model.predict_proba(users[2])[3], np.ones((80, 1)))
    assert set(model.predict(users[2])[:, 3]) == {"well"}
    assert compare({"ours": MBTIClassifier()}, users[0], y, cv=2).logical["ours"] > 0.9


def test_a_misnamed_column_is_not_paired_by_position(users):
    model = MBTIClassifier().fit(users[0], table(users[1]))
    with pytest.raises(ValueError, match="'Tidy'"):
        model.score(users[2], table(users[3]).rename(columns={"tidy": "Tidy"}))


def test_the_scorer_asks_a_votes_members_what_integers_stand_for(users):
    ranks = np.arange(180) % 16
    for member in (MBTIClassifier(types=TYPES), MultiTraitWrapper(TfidfSVMClassifier())):
        vote = VotingClassifier([("only", member)], voting="soft").fit(users[0], ranks)
        expected = vote.estimators_[0].score(users[2], ranks[:80])
        assert trait_f1_scorer(vote, users[2], ranks[:80]) == expected


@pytest.mark.parametrize("factor", [1e-30, 1e-6, 1e6, [1e-6, 1e9]])
def test_the_units_of_scores_change_nothing(users, factor):
    y = poles_of(users[1])[:, :2] + np.random.default_rng(0).normal(size=(180, 2)) / 3
    expected = TraitRegressor().fit(users[0], y).predict([*users[2], ""])
    assert expected.std(axis=0).min() > 0.2
    predicted = TraitRegressor().fit(users[0], (y + 100) * factor).predict([*users[2], ""])
    np.testing.assert_allclose(predicted / factor - 100, expected, atol=1e-3)
