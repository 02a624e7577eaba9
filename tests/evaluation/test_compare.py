import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from mbtikit import TYPES, MBTIClassifier, MultiTraitWrapper, TfidfSVMClassifier
from mbtikit.datasets import make_users
from mbtikit.evaluation import compare
from mbtikit.metrics import trait_f1_score

X, Y = make_users(150, n_posts=4, random_state=0)
SVM = MultiTraitWrapper(TfidfSVMClassifier())


def test_scores_equal_scikit_learns_and_differences_are_paired():
    table = compare({"svm": SVM, "twin": SVM, "guess": DummyClassifier()}, X, Y, cv=KFold(3))
    predicted = cross_val_predict(SVM, X, Y, cv=KFold(3))
    assert table.index[:2].tolist() == ["svm", "twin"]
    assert table.f1["svm"] == pytest.approx(trait_f1_score(Y, predicted))
    assert table.TF["svm"] == pytest.approx(trait_f1_score(Y, predicted, trait="TF"))
    assert table.accuracy["svm"] == np.mean(predicted == Y)
    assert table.f1_low["twin"] < table.f1["twin"] < table.f1_high["twin"]
    assert table.difference_low["twin"] == table.difference_high["twin"] == 0
    assert table.difference_high["majority"] < -0.2
    assert table.fit_time["svm"] > 0


@pytest.mark.filterwarnings("error")
def test_every_user_is_tested_however_rare_the_type():
    y = np.array([*TYPES, *["INFP"] * 24])
    assert compare({"guess": DummyClassifier()}, X[:40], y).accuracy["guess"] == 25 / 40


def test_groups_stop_a_leak_between_copies():
    features = np.random.default_rng(0).normal(size=(150, 3)).repeat(2, axis=0)
    models, y, groups = {"near": KNeighborsClassifier(1)}, Y.repeat(2), np.arange(300) // 2
    assert compare(models, features, y).f1["near"] > 0.8
    assert compare(models, features, y, groups=groups).f1["near"] < 0.6
    with pytest.raises(ValueError, match="both sides"):
        compare(models, features, y, groups=groups, cv=KFold(7))


def test_more_rows_of_the_same_authors_do_not_narrow_the_intervals():
    models, features = {"guess": DummyClassifier()}, np.zeros((1350, 1))
    once = compare(models, features[:150], Y)
    copied = compare(models, features, Y.repeat(9), groups=np.arange(1350) // 9)
    np.testing.assert_allclose(copied[["f1_low", "f1_high"]], once[["f1_low", "f1_high"]])


def test_the_models_are_told_the_authors_for_their_inner_folds():
    rows_per_author = []

    class Spy(MBTIClassifier):
        def fit(self, X, y, sample_weight=None, groups=None):
            rows_per_author.append(np.unique_counts(groups).counts.tolist())
            return super().fit(X, y, sample_weight, groups)

    compare({"ours": Spy()}, X, Y, groups=np.arange(150) // 3, cv=2)
    assert rows_per_author == [[3] * 25] * 2


def test_another_librarys_model_gets_masked_text():
    y = np.resize(TYPES, 160)
    users = [[f"I am {row}", code] for row, code in enumerate(y)]
    models = {"plain": make_pipeline(TfidfVectorizer(), LogisticRegression())}
    assert compare(models, users, y).f1["plain"] < 0.55
    assert compare(models, users, y, mask=None).f1["plain"] == 1


def test_integer_labels_are_scored_as_the_types_they_stand_for():
    names, ranks = np.unique(Y, return_inverse=True)
    by_rank = compare(
        {"ours": MBTIClassifier(types=names)}, X, ranks, cv=KFold(2, shuffle=True, random_state=1)
    )
    by_name = compare({"ours": MBTIClassifier()}, X, Y, cv=KFold(2, shuffle=True, random_state=1))
    assert by_rank.f1.equals(by_name.f1)


def test_stacking_with_groups():
    models, y = {"stack": StackingClassifier([("svm", TfidfSVMClassifier())])}, [c[2] for c in Y]
    assert compare(models, X, y, cv=2, groups=np.arange(150) // 2).f1["stack"] > 0.7


def test_other_labels_and_two_jobs():
    y, models = ["cool" if code[2] == "T" else "warm" for code in Y], {"svm": TfidfSVMClassifier()}
    one, two = (
        compare(models, X, y, n_jobs=n).drop(columns=["fit_time", "predict_time"]) for n in (1, 2)
    )
    assert one.equals(two)
    assert one.f1["svm"] > 0.75


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([SVM], {}, "must be a dict"),
        ({"bad": TfidfVectorizer()}, {}, "'bad'.*classifier"),
        ({"svm": SVM}, {"cv": 151}, "151 authors"),
        ({"svm": SVM}, {"confidence": 95}, "confidence"),
        ({"odd": TfidfSVMClassifier(C=-1)}, {}, "(?s)C must be.*named 'odd'"),
    ],
)
def test_bad_input(models, options, message):
    with pytest.raises(ValueError, match=message):
        compare(models, X, Y, **options)


def test_the_majority_is_one_answer_even_on_balanced_labels():
    table = compare({"guess": DummyClassifier()}, X[:102], ["tea", "coffee"] * 51)
    assert table.f1["majority"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("cv", [4, KFold(4, shuffle=True, random_state=0)])
def test_identical_users_never_test_each_other(cv):
    users = [f"name{author} too" for author in range(80)] * 3
    y = np.tile(np.random.default_rng(0).choice(TYPES, 80), 3)
    nearest = make_pipeline(TfidfVectorizer(), KNeighborsClassifier(1))
    assert compare({"nearest": nearest}, users, y, cv=cv).f1["nearest"] < 0.6


def test_a_frozen_model_and_the_multiprocessing_backend(users):
    frozen = FrozenEstimator(MBTIClassifier().fit(*users[:2]))
    with joblib.parallel_config(backend="multiprocessing"):
        table = compare({"frozen": frozen}, X, Y, cv=2, groups=np.arange(150) // 2, n_jobs=2)
    assert table.f1["frozen"] == pytest.approx(frozen.score(X, Y))


def test_an_explicit_mask_on_a_numeric_matrix_is_refused():
    with pytest.raises(ValueError, match="numeric matrix"):
        compare({"guess": DummyClassifier()}, np.zeros((150, 2)), Y, mask="types")


def test_repeats_deal_new_folds_and_the_details_add_up():
    models = {"svm": SVM, "guess": DummyClassifier(strategy="uniform", random_state=0)}
    table, folds, predictions = compare(models, X, Y, cv=3, n_repeats=2, details=True)
    assert len(folds) == 2 * 2 * 3
    for (name, repeat, fold), part in predictions.groupby(["model", "repeat", "fold"]):
        reported = folds.set_index(["model", "repeat", "fold"]).f1[name, repeat, fold]
        assert reported == pytest.approx(trait_f1_score(Y[part.row], part.predicted))
    svm = predictions[predictions.model == "svm"]
    assert table.f1["svm"] == pytest.approx(trait_f1_score(Y[svm.row], svm.predicted))
    first, second = svm.pivot(index="repeat", columns="row", values="fold").to_numpy()
    assert len(first) == len(X)
    assert np.mean(first == second) < 0.6


def test_repeats_reseed_the_models_but_do_not_pass_for_more_users():
    models = {"svm": SVM, "guess": DummyClassifier(strategy="uniform", random_state=0)}
    once = compare(models, X, Y, cv=KFold(2))
    table, folds, _ = compare(models, X, Y, cv=KFold(2), n_repeats=4, details=True)
    assert folds[folds.model == "guess"].f1.nunique() == 8
    widths = [(each.f1_high - each.f1_low)["svm"] for each in (table, once)]
    assert widths[0] == pytest.approx(widths[1], rel=0.2)


@pytest.mark.parametrize("numbered", [MBTIClassifier(types=TYPES), SVM], ids=["stated", "guessed"])
def test_integer_types_survive_a_fold_without_the_last_one(numbered):
    ranks, names = np.r_[15, np.arange(149) % 15], np.array(TYPES)
    by_rank = compare({"ours": numbered}, X, ranks, cv=2, details=True)
    named = clone(numbered).set_params(types=None)
    by_name = compare({"ours": named}, X, names[ranks], cv=2, details=True)
    assert names[by_rank.predictions.predicted].tolist() == by_name.predictions.predicted.tolist()
    assert by_rank.table.f1.equals(by_name.table.f1)


def test_a_trait_may_be_named_as_a_column():
    y = pd.DataFrame({"f1": [code[2] for code in Y], "noise": np.arange(150) % 2})
    table, _, predictions = compare({"ours": MBTIClassifier()}, X, y, cv=2, details=True)
    assert table.f1["ours"] == pytest.approx((table.trait_f1 + table.trait_noise)["ours"] / 2)
    assert np.mean(predictions.trait_f1.to_numpy() == y.f1[predictions.row]) > 0.8
