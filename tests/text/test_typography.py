import unicodedata

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mbtikit import TypeMasker
from mbtikit._core.ragged import strings
from mbtikit.datasets import make_users
from mbtikit.text._masking import read_users
from mbtikit.text._masking.typography import plain_posts, plain_text
from tests.saved_models.make import FOLDER

TYPED = ['I don\'t know -- "maybe" 3-4 café...', "오늘은 ㅋㅋ ガイド йод", "جميل office"]


@pytest.mark.parametrize("mask", ["types", None])
@pytest.mark.parametrize(
    "restyle",
    [
        *[lambda t, form=form: unicodedata.normalize(form, t) for form in ("NFD", "NFKC", "NFKD")],
        *[lambda t, mark=mark: t.replace("'", mark) for mark in "’‘ʼ´"],
        *[lambda t, space=space: t.replace(" ", space) for space in "\xa0\u2009\u202f\u3000"],
        lambda t: t.replace('"m', "“m").replace('"', "”").replace("...", "…"),
        lambda t: t.replace("--", "—").replace("-", "–"),
        lambda t: "\ufeff" + "\u200b".join(t) + "\u200e",
        lambda t: t.replace("ffi", "ﬃ").replace("I", "Ｉ").replace("م", "مــ").replace("ガ", "ｶﾞ"),
    ],
)
def test_typography_changes_nothing(restyle, mask):
    assert TypeMasker(mask=mask).transform([list(map(restyle, TYPED))]) == [" ||| ".join(TYPED)]


def test_a_post_of_unseen_characters_is_no_post():
    assert list(read_users([["\u200b", "a \u200b"], ["\ufeff"]], None)) == [["a"], []]


@pytest.mark.parametrize("name", ["masker", "recommended", "subword"])
def test_a_model_of_format_1_reads_curly_quotes_as_plain_ones(name):
    model, _ = joblib.load(FOLDER / "format_1" / f"{name}.joblib")
    answer = getattr(model, "predict_proba", None) or model.transform
    users = make_users(4, n_posts=2, random_state=0)[0]
    plain, curly = (
        [[form.format(post) for post in posts] for posts in users]
        for form in ('I don\'t say "{}"', "I don’t say “{}”")
    )
    np.testing.assert_array_equal(answer(curly), answer(plain))


_TRICKY = "ae '’´é\u0301\u0323\u0306иЀ가\u1100\u1161\u11a8ㅋㅠかｶﾞ\u3099\u200b\ufe0fآـ😀一ﬁ"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.text(_TRICKY, max_size=8) | st.text(max_size=3), min_size=1, max_size=4))
def test_visiting_a_few_characters_equals_normalising_whole_posts(posts):
    found = plain_posts(strings(["é", *posts])[1:])
    assert found.to_pylist() == list(map(plain_text, posts))
