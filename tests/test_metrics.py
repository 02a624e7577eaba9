import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, cross_validate

from mbtikit import TRAITS, TYPES
from mbtikit.metrics import trait_f1_score, trait_report, trait_scorers

TRUTH = ["INFP", "INFP", "INTJ", "ESTJ"]


def test_equals_a_hand_calculation():
    predicted = ["infp", "infp", "infp", "infp"]
    assert trait_f1_score(TRUTH, predicted, trait="EI") == pytest.approx((6 / 7 + 0) / 2)
    assert trait_f1_score(TRUTH, predicted) == pytest.approx((3 / 7 + 3 / 7 + 1 / 3 + 1 / 3) / 4)
    assert trait_f1_score(TRUTH, predicted, trait="EI", sample_weight=[1, 1, 1, 3]) == 1 / 3


def test_letters_and_named_integers():
    assert trait_f1_score(TRUTH, np.array([list(code) for code in TRUTH])) == 1
    assert trait_f1_score([0, 15], [0, 15], types=TYPES) == 1


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ([0, 1, 2, 3], "types="),
        (["INFP"] * 3 + ["INPF"], "y_pred holds 'INPF'"),
        (["INFP"], "4 users.*has 1"),
    ],
)
def test_bad_input(predicted, message):
    with pytest.raises(ValueError, match=message):
        trait_f1_score(TRUTH, predicted)


def test_scorers():
    scores = cross_validate(
        DummyClassifier(), np.zeros((8, 1)), TRUTH * 2, cv=KFold(2), scoring=trait_scorers
    )
    assert scores["test_EI"] == pytest.approx(3 / 7)
    assert scores["test_mean"] == pytest.approx(np.mean([scores[f"test_{t}"] for t in TRAITS], 0))


def test_the_report_equals_scikit_learns_scores_and_brackets_them():
    rng = np.random.default_rng(0)
    truth = rng.choice(TYPES, 400, p=np.arange(1, 17) / 136)
    predicted = np.where(rng.random(400) < 0.5, truth, rng.choice(TYPES, 400))
    report = trait_report(truth, predicted)
    first, said = truth.astype("U1"), predicted.astype("U1")
    assert report.f1["EI"] == pytest.approx(f1_score(first, said, average="macro"))
    assert report.majority_f1["EI"] == pytest.approx(f1_score(first, ["I"] * 400, average="macro"))
    assert report.accuracy["type"] == (right := np.mean(truth == predicted))
    width = (report.accuracy_high - report.accuracy_low)["type"]
    assert width == pytest.approx(2 * 1.96 * np.sqrt(right * (1 - right) / 400), rel=0.15)
    # Nine more copies of each author tell nothing new.
    copied = trait_report(truth.repeat(10), predicted.repeat(10), groups=np.arange(4000) // 10)
    np.testing.assert_allclose(copied, report)
