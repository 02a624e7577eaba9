import numpy as np
import pytest

from mbtikit import TYPES
from mbtikit.datasets import make_users
from mbtikit.evaluation import audit

X, Y = make_users(200, n_posts=8, signal=0, random_state=0)


def test_clean_users_raise_no_alarm():
    found = audit([[*posts, "a commitmentphobe"] for posts in X], Y)
    assert (found.n_naming_own_type, len(found.tokens), len(found.duplicates)) == (0, 0, 0)
    assert found.scores.max() < 0.56
    assert found.skew["N"] == 0.86
    assert len(set(found.groups)) == 200


def test_planted_leaks_are_found():
    users = [
        [
            *posts,
            f"{code.lower()} here " * 3 * (row < 150),
            "wallflower" * (code[0] == "I" and row % 2),
        ]
        for row, (posts, code) in enumerate(zip(X, Y, strict=True))
    ]
    found = audit(users, Y)
    assert found.n_naming_own_type == 150
    assert found.scores["unmasked"] > found.scores["masked"] + 0.1
    assert found.tokens[["token", "answer", "share"]].to_numpy().tolist() == [
        ["wallflower", "I", 1]
    ]
    assert "wallflower" in str(found)
    assert "150 (75%)" in str(found)


def test_planted_duplicates_are_grouped_but_commonplaces_are_not():
    signature = "Sent from my telephone while I was walking the dog around the garden"
    users = [[*posts, signature, "me too"] for posts in X]
    edited = [f"Oh {post}" for post in X[5]]
    quoting = [*make_users(1, signal=0, random_state=9)[0][0], max(X[7], key=len)]
    found = audit([*users, users[3][::-1], edited, quoting, [], []], [*Y, *Y[[3, 5, 7, 0, 0]]])
    pairs = found.duplicates[["first", "second"]].to_numpy().tolist()
    assert sorted(pairs) == [[3, 200], [5, 201], [7, 202]]
    assert found.groups[200:203].tolist() == found.groups[[3, 5, 7]].tolist()


def test_rows_cut_from_one_author_inflate_a_score_until_grouped():
    rng = np.random.default_rng(0)
    habits = np.char.add("w", rng.integers(20_000, size=(80, 150)).astype(str))
    rows = [" ".join(rng.choice(words, 100)) for words in habits for _ in range(3)]
    found = audit(rows, rng.choice(["female", "male"], 80).repeat(3))
    assert found.n_naming_own_type is None
    assert found.neighbour_agreement["observed"] == 1
    assert found.groups.tolist() == np.arange(80).repeat(3).tolist()
    assert found.scores["masked"] > 0.9 > 0.65 > found.scores["masked, grouped"]


def test_labels_of_the_wrong_length():
    with pytest.raises(ValueError, match="200 users, but y"):
        audit(X, Y[:-1])


def test_nicknames_that_the_mask_does_not_know_show_as_a_gap():
    y = np.resize(TYPES, 200)
    users = [[*posts, f"house{'abcdefghijklmnop'[row % 16]} " * 4] for row, posts in enumerate(X)]
    found = audit(users, y)
    assert found.scores["masked"] > 0.8 > 0.6 > found.scores["masked, no telltales"]
    assert audit(users, y, mask=found.tokens.token.tolist()).scores["masked"] < 0.6
