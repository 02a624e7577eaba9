import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from mbtikit import PostNormalizer, PostVectorizer
from mbtikit._core.users import Users
from mbtikit.datasets import make_users
from mbtikit.text._counting.tokens import Tokens, find_words, words_and_marks
from tests.markers import needs_nltk_data

ODD = [
    "Don't SHOUT: it's café_au_lait, x2 & ΟΔΟΣ Şile!",
    "tab\there\u00a0nbsp\u2003wide\nline a I 3.14 e-mail",
    "مرحبا بالعالم 오늘은 🎉🎉 a\x00b",
    "so \x1c ЁЖИК\u2028ёжик \x85 ",
    "",
]
DOCUMENTS = [" ".join(posts) for posts in make_users(30, n_posts=3, random_state=0)[0]] + ODD


def counts(X, **params):
    vectorizer = PostVectorizer(weighting="count", **params)
    matrix = vectorizer.fit_transform(X).toarray()
    names = vectorizer.get_feature_names_out()
    return [{name: n for name, n in zip(names, row, strict=True) if n} for row in matrix]


@pytest.mark.parametrize("chunk_size", [10**7, 700])
@pytest.mark.parametrize("weighting", ["count", "tfidf", "sublinear"])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"ngram_range": (1, 2)},
        {"ngram_range": (2, 4), "lowercase": False},
        {"ngram_range": (1, 3), "min_df": 2, "max_df": 0.6},
        {"min_df": 0.1, "max_df": 20},
        {"token_pattern": r"\S+"},
        {"token_pattern": r"(\w+)'"},
        {"analyzer": "char_wb", "ngram_range": (2, 5)},
        {"analyzer": "char_wb", "ngram_range": (1, 2), "lowercase": False, "min_df": 2},
        {"analyzer": "char_wb", "ngram_range": (5, 6)},
        {"ngram_range": (12, 12)},
    ],
    ids=str,
)
def test_equals_scikit_learn(params, weighting, chunk_size, monkeypatch):
    monkeypatch.setattr("mbtikit._core.users.BYTES_PER_CHUNK", chunk_size)
    monkeypatch.setattr("mbtikit._core.users._BYTES_WORTH_THREADS", 0)
    if weighting == "count":
        ours, theirs = PostVectorizer(weighting="count", **params), CountVectorizer(**params)
    else:
        params = params | {"sublinear_tf": weighting == "sublinear"}
        ours, theirs = PostVectorizer(**params), TfidfVectorizer(**params)
    train, unseen = DOCUMENTS[10:], [*DOCUMENTS[:10], ODD[0], "zzz", ""]
    pairs = [(ours.fit_transform(train), theirs.fit_transform(train))]
    pairs += [(ours.transform(X), theirs.transform(X)) for X in (unseen, unseen[:1], [""])]
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    for actual, expected in pairs:
        assert (actual.format, actual.dtype, actual.indices.dtype) == ("csr", np.float32, np.int32)
        np.testing.assert_allclose(actual.toarray(), expected.toarray(), atol=1e-6)


@given(
    st.lists(st.text("aBİΣ\ua7cb_' \n.#*é\u200d\ufe0f\u20e3\u0301\xa0😀"), max_size=4),
    st.booleans(),
)
def test_splitting_all_posts_at_once_equals_splitting_each(posts, lowercase):
    users = Users.from_lists([posts])
    texts = [post.lower() if lowercase else post for post in posts]
    spaced = Tokens.between_spaces(users, lowercase=lowercase)
    assert spaced.posts().to_pylist() == [text.split() for text in texts]
    words = find_words(users, None, lowercase)
    assert words.posts().to_pylist() == list(map(words_and_marks, texts))


def test_no_n_gram_or_skip_gram_spans_posts():
    (found,) = counts([["aa bb cc dd", "ee ff"]], ngram_range=(2, 2), skip_grams=2)
    assert set(found) == {
        *("aa bb", "bb cc", "cc dd", "ee ff"),
        *("aa <skip> cc", "bb <skip> dd", "aa <skip> dd"),
    }


def test_rare_and_unseen_words_become_the_unknown_token():
    X = ["aa aa aa bb bb cc", "dd aa"]
    assert counts(X, max_words=2) == [{"aa": 3, "bb": 2, "<unk>": 1}, {"aa": 1, "<unk>": 1}]
    vectorizer = PostVectorizer(max_words=2, ngram_range=(2, 2), weighting="count").fit(X)
    (column,) = vectorizer.transform(["zz aa"]).indices
    assert vectorizer.get_feature_names_out()[column] == "<unk> aa"


def test_max_features_keeps_the_most_frequent_terms():
    assert counts(["cc cc cc bb aa", "bb"], max_features=2) == [{"cc": 3, "bb": 1}, {"bb": 1}]


def test_capitals_are_counted_after_masking_and_before_normalising():
    found = counts(["ÉL Said|||INTJ Hi", "no"], capitals=True, normalizer=PostNormalizer())
    assert found == [{"<capitals>": 4, "él": 1, "said": 1, "hi": 1}, {"no": 1}]


def test_no_pattern_keeps_punctuation_emoji_and_vowel_marks():
    assert set(counts(["I can't! 👍🏽مَرْحَبًا"], token_pattern=None)[0]) == {
        "i",
        "can't",
        "!",
        "👍🏽",
        "مَرْحَبًا",
    }


@needs_nltk_data
def test_part_of_speech_tags():
    (found,) = counts([["the dogs barked", "the cats"]], pos_tags=True, max_words=1)
    assert found == {"the": 2, "<unk>": 3, "<pos DT>": 2, "<pos NNS>": 2, "<pos VBD>": 1}


def test_clear_errors():
    with pytest.raises(ValueError, match=r"No terms are left.*min_df=3"):
        PostVectorizer(min_df=3).fit(["aa", "bb"])
    with pytest.raises(ValueError, match="No terms are left"):
        PostVectorizer(ngram_range=(1, 2)).fit(["", "INTJ"])
    with pytest.raises(ValueError, match="analyzer='word'"):
        PostVectorizer(analyzer="char_wb", skip_grams=1).fit(["aa"])
