import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline

from mbtikit import MBTIClassifier, TypeMasker, inspection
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
