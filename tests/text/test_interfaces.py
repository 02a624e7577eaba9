"""What other packages use of the transformers."""

import typing

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mbtikit import PostNormalizer, PostVectorizer, SubwordEmbedder, TypeMasker
from mbtikit.text._counting.tokens import Tokens
from mbtikit.text._vectorizer import TokenizedOnce

X = [["Rain, rain and TEA", "INTJ tea time"], ["sun and sand", "more Sun"]]


@pytest.fixture(
    params=[
        {"ngram_range": (1, 2), "capitals": True},
        {"analyzer": "char_wb", "ngram_range": (2, 4)},
        {"weighting": "count", "normalizer": PostNormalizer()},
        {"pooling": "posts"},
        {"pooling": "words"},
    ],
    ids=str,
)
def extractor(request, tmp_path):
    if "pooling" not in request.param:
        return PostVectorizer(**request.param).fit(X)
    (tmp_path / "words.vec").write_text("rain 1 2\ntea 3 -1\nsun 0 5\n")
    return SubwordEmbedder(vectors=tmp_path / "words.vec", **request.param).fit(X)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("posts", [["INTJ", "Rain, rain tea", "", "zzz tea"], ["qqq"], [""]])
def test_the_pieces_add_up_to_the_features(extractor, posts):
    parts = extractor.split_features(posts)
    expected = dense(extractor.transform([posts]))[0]
    np.testing.assert_allclose(parts.features, expected, atol=1e-6)
    np.testing.assert_allclose(dense(parts.pieces).sum(axis=0), expected, atol=1e-6)
    found = set(zip(parts.posts, parts.words, strict=True))
    assert {post for post, word in found if word == "tea"} == {
        place for place, post in enumerate(posts) if "tea" in post
    }


def test_weights_by_term(tmp_path):
    weights = PostVectorizer().fit(["tea rain"]).term_weights(np.array([1.0, 2.0]))
    assert weights.to_dict() == {"rain": 1, "tea": 2}
    (tmp_path / "words.vec").write_text("rain 1 2\ntea 3 -1\n")
    embedder = SubwordEmbedder(vectors=tmp_path / "words.vec").fit(X)
    assert embedder.term_weights(np.array([1.0, 2.0])).to_dict() == {"rain": 5, "tea": 1}


def test_vectorizers_that_split_alike_split_once(monkeypatch):
    settings = [{}, {"ngram_range": (2, 2)}, {"lowercase": False}, {"analyzer": "char_wb"}]
    expected = [PostVectorizer(**each).fit_transform(X) for each in settings]
    splits, split = [], Tokens.between_spaces
    monkeypatch.setattr(
        Tokens, "between_spaces", lambda users, **how: splits.append(1) or split(users, **how)
    )
    read = PostVectorizer().read(X)
    users = TokenizedOnce(read.posts, read.offsets)
    for each, matrix in zip(settings, expected, strict=True):
        vectorizer = PostVectorizer(**each)
        np.testing.assert_array_equal(vectorizer.fit_masked(users).toarray(), matrix.toarray())
        np.testing.assert_array_equal(dense(vectorizer.transform_masked(users)), matrix.toarray())
    assert len(splits) == 3


def test_pandas_output_leaves_sparse_features_sparse():
    pipeline = make_pipeline(TypeMasker(), PostVectorizer(), LogisticRegression())
    with config_context(transform_output="pandas"):
        assert pipeline.fit(X, [0, 1]).predict(X).tolist() == [0, 1]
    assert pipeline.set_output(transform="pandas").fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_masked_users_give_plain_matrices(extractor):
    with config_context(transform_output="pandas"):
        assert not isinstance(extractor.transform_masked(extractor.read(X)), pd.DataFrame)


def test_the_configured_sparse_interface_is_returned():
    vectorizer = PostVectorizer(max_features=3)
    with config_context(sparse_interface="sparray"):
        assert isinstance(vectorizer.fit_transform(X), sparse.csr_array)
        assert isinstance(vectorizer.transform(X), sparse.csr_array)


@pytest.mark.parametrize("fit", ["fit", "fit_transform"])
def test_a_fitted_rewriter_keeps_its_settings_until_it_is_fitted_again(fit):
    normalizer = PostNormalizer()
    getattr(normalizer, fit)(X)
    normalizer.set_params(lowercase=False, mask=None)
    assert normalizer.transform(["Hi INTJ"]) == ["hi"]
    assert normalizer.fit_transform(["Hi INTJ"]) == ["Hi INTJ"]


def test_a_normalizers_parameters_are_checked():
    with pytest.raises(ValueError, match="PostNormalizer's urls"):
        PostVectorizer(normalizer=PostNormalizer(urls="yes")).fit(X)


@pytest.mark.parametrize("cls", [PostNormalizer, PostVectorizer, SubwordEmbedder, TypeMasker])
def test_signatures_resolve(cls):
    assert "mask" in typing.get_type_hints(cls.__init__)
    assert "X" in typing.get_type_hints(cls.transform)
