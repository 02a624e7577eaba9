import numpy as np
import pytest
from sklearn.metrics import f1_score

from mbtikit._core.calibration_fit import fit_calibration
from mbtikit._core.out_of_fold import CalibrationTexts, HeldOutScores
from mbtikit._core.rows import Rows, merge_copies
from mbtikit._core.target import Target
from mbtikit._core.users import Users, check_users


@pytest.fixture
def rows():
    authors = np.random.default_rng(0).permutation(np.repeat(np.arange(101), 3))
    return Rows(np.digitize(authors, [80, 100]), np.ones(303), authors)


def test_splits_are_stratified_and_keep_authors_whole(rows):
    rng = np.random.default_rng(0)
    folds = rows.folds(4, rng)
    assert len(folds) == 4  # the only author of label 2 is never tested
    for train, test in [*folds, rows.hold_out(0.25, rng)]:
        assert not set(rows.groups[train]) & set(rows.groups[test])
        assert np.bincount(rows.labels[test]).tolist() == [60, 15]


def test_balanced_weights_equalise_the_classes(rows):
    np.testing.assert_allclose(np.bincount(rows.labels, rows.class_weights("balanced")), 101)


def test_the_cut_off_is_about_the_best_one():
    rng = np.random.default_rng(0)
    positive = rng.random(40_000) < 0.14
    scores = rng.normal(size=len(positive)) + positive
    everyone, ones = np.arange(len(scores)), np.ones(len(scores))
    held_out = HeldOutScores(everyone, 0 * everyone, scores[:, None], ones)
    labels = Target.read(positive), Rows(positive, ones, everyone), np.zeros(1)
    tuned, even = (
        fit_calibration(held_out, *labels, cutoffs) for cutoffs in ("max_f1", "midpoint")
    )
    best = max(f1_score(positive, scores > c, average="macro") for c in np.linspace(0, 2, 21))
    assert f1_score(positive, scores > tuned.centers.item(), average="macro") > best - 0.003
    assert even.centers.item() == pytest.approx(0.5, abs=0.05)
    assert even.slopes.item() == pytest.approx(1, abs=0.05)


def test_only_authors_with_just_the_same_posts_are_merged():
    X = ["ab|||cd", "cd|||ab", "ab|||ce", "ab", "ab|||ab|||cd", "", ""]
    assert merge_copies(check_users(X), np.arange(7)).tolist() == [0, 0, 2, 3, 4, 5, 6]
    posts, authors = ["lol", "a", "lol", "b", "a", "lol"], np.array([0, 0, 1, 1, 2, 2])
    assert merge_copies(check_users(posts), authors).tolist() == [0, 0, 1, 1, 0, 0]


def test_excerpts_hold_their_share_of_the_text_in_any_order_of_posts():
    posts = [f"post number {n:02}" for n in range(72)]
    users = Users.from_lists([posts, [], posts[::-1], ["word " * 71 + "end"]])
    rows, _, excerpts = CalibrationTexts.of(users)
    assert rows.tolist() == [0, 1, 2, 3] * 3
    sixths, least = list(excerpts)[:4], list(excerpts)[4:]
    assert [len(user) for user in sixths + least] == [12, 0, 12, 1, 2, 0, 2, 1]
    assert sixths[0] == sixths[2] != posts[:12]
    assert (sixths[3], least[3]) == ([" ".join(["word"] * 12)], ["word word"])


def test_equalising_ends_for_any_sizes():
    rng = np.random.default_rng(0)
    for _ in range(200):
        labels = np.repeat(np.arange(16), rng.integers(1, rng.integers(2, 40), 16))
        sizes = np.bincount(Rows(labels, labels, labels).equalized(labels, rng)[0])
        assert sizes.max() < 2 * sizes.min()


@pytest.mark.parametrize("larger", [200, 201, 230, 399, 1600])
def test_equalising_does_not_overshoot(larger):
    labels = np.repeat([0, 1], [100, larger])
    sizes = np.bincount(Rows(labels, labels, labels).equalized(labels, np.random.default_rng(0))[0])
    assert sizes.max() < 1.42 * sizes.min()
