import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline

from mbtikit import MBTIClassifier, TraitRegressor, TypeMasker, inspection
from mbtikit._core.mbti import poles_of
from mbtikit.evaluation import compare
from tests.estimators import build

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


@pytest.fixture(scope="module")
def model(users):
    return make_pipeline(TypeMasker(), MBTIClassifier()).fit(*users[:2])


def test_a_users_traits(model, users):
    user = users[2][0]
    display = inspection.TraitDisplay.from_estimator(model, user)
    widths = [bar.get_width() for bar in display.ax_.patches[:4]]
    np.testing.assert_allclose(widths, model[-1].predict_trait_proba([user])[0])
    assert display.ax_.get_title() == "".join(model[-1].predict_traits([user])[0])
    near_even = inspection.TraitDisplay([0.2, 0.48, 0.9, 0.7]).plot()
    assert near_even.ax_.get_title() == "INTJ (undecided: S/N)"
    assert "Too little" in inspection.TraitDisplay.from_estimator(model, "").ax_.get_title()


def test_confusion():
    display = inspection.TraitConfusionDisplay.from_predictions(
        ["ENTJ", "INTJ", "INTJ"], ["INTJ"] * 3
    )
    assert display.ax_[0].images[0].get_array().tolist() == [[0, 1], [0, 2]]
    assert [label.get_text() for label in display.ax_[0].get_yticklabels()] == ["E", "I"]
    with pytest.raises(ValueError, match="4 axes"):
        display.plot(pyplot.subplots()[1])


def test_calibration(model, users):
    display = inspection.TraitCalibrationDisplay.from_estimator(model, *users[2:], n_bins=2)
    _, true_shares = display.ax_.lines[3].get_data()
    assert true_shares.mean() == pytest.approx(np.mean([code[2] == "T" for code in users[3]]))


def test_comparison(users):
    table = compare({"$ours^$": MBTIClassifier()}, *users[2:], cv=2)
    display = inspection.ComparisonDisplay.from_comparison(table)
    low, high = display.ax_[1].collections[0].get_segments()[1][:, 0]
    assert (low, high) == (table.difference_low["majority"], table.difference_high["majority"])


def test_training_curves_and_links(model, users, backbone):
    neural = build("TransformerMDClassifier-cpu", backbone).fit(*users[2:])
    curve = inspection.TrainingCurveDisplay.from_estimator(neural).ax_[1].lines[0]
    assert curve.get_ydata().tolist() == [epoch["validation_f1"] for epoch in neural.history_]
    user = ["costs $5^ or $", "rain", "the party"]
    image = inspection.PostLinksDisplay.from_estimator(neural, user).ax_.images[0]
    np.testing.assert_allclose(image.get_array().filled(0), neural.post_links([user])[0])
    with pytest.raises(ValueError, match=r"post_links.*MBTIClassifier"):
        inspection.PostLinksDisplay.from_estimator(model, user)


def test_plots_of_a_table_and_of_scores(users):
    table = pd.DataFrame(poles_of(users[1])[:, 1:], columns=["$s^", "logical", "tidy"])
    for model, y in [(MBTIClassifier(), table), (TraitRegressor(), table + 0.5)]:
        model.fit(users[0], y)
        backwards = y[y.columns[::-1]]
        confusion = inspection.TraitConfusionDisplay.from_estimator(model, users[0], backwards)
        assert list(confusion.answers) == list(backwards)
        assert np.trace(confusion.confusion[0]) > 170
        curves = inspection.TraitCalibrationDisplay.from_estimator(
            model, users[0], backwards
        ).curves
        np.testing.assert_allclose(*curves["tidy"], atol=0.3)
        bars = inspection.TraitDisplay.from_estimator(model, "a proof of logic").ax_.patches
        assert bars[1].get_width() > bars[2].get_width()
        inspection.ComparisonDisplay.from_comparison(compare({"ours": model}, users[0], y, cv=2))
