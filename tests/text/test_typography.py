import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mbtikit import TypeMasker
from mbtikit._core.ragged import strings
from mbtikit.text._masking import read_users, spans
from mbtikit.text._masking.typography import plain_posts, plain_text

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


def test_old_models_can_read_text_as_it_was_typed():
    users = read_users(["it’s 인프피 INFP"], "types", keep_typography=True)
    assert list(users) == [["it’s 인프피"]]


_TRICKY = "ae '’´é\u0301\u0323\u0306иЀ가\u1100\u1161\u11a8ㅋㅠかｶﾞ\u3099\u200b\ufe0fآـ😀一ﬁ"


@pytest.mark.parametrize("few", [0, 200])
@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.text(_TRICKY, max_size=8) | st.text(max_size=3), min_size=1, max_size=4))
def test_visiting_a_few_characters_equals_normalising_whole_posts(few, posts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "BYTES_IN_CACHE", 7)
        patch.setattr(spans, "_SPANS_WORTH_ARROW", few)
        found = plain_posts(strings(["é", *posts])[1:])
    assert found.to_pylist() == list(map(plain_text, posts))
