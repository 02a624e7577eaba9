import pytest

from mbtikit import PostNormalizer, PostVectorizer, SubwordEmbedder
from mbtikit._core.users import check_users
from mbtikit.text._counting.tokens import is_mostly_syllabic

WORDS = {
    "我爱猫。ok了": ["我", "爱", "猫", "ok", "了"],
    "猫とコーヒーです": ["猫", "と", "コーヒー", "で", "す"],
    "ฉันไปบ้าน": ["ฉั", "น", "ไป", "บ้า", "น"],
    "مَرْحَبًا بِكُم": ["مَرْحَبًا", "بِكُم"],
    "मुझे किताबें": ["मुझे", "किताबें"],
    "오늘은 좋아요": ["오늘은", "좋아요"],
}


@pytest.mark.parametrize("text", WORDS)
@pytest.mark.parametrize("params", [{}, {"token_pattern": None}, {"normalizer": PostNormalizer()}])
def test_clauses_are_split_and_vowel_marks_kept(text, params):
    terms = PostVectorizer(**params).fit([text]).get_feature_names_out()
    assert set(terms) - {"。"} == set(WORDS[text])


def test_the_normalizer_finds_numbers_and_urls_within_a_clause():
    found = PostNormalizer().transform(["我有3本见www.a.org吧"])
    assert found == ["我 有 _number_ 本 见 _url_ 吧"]


def test_the_embedder_finds_words_within_a_clause(tmp_path):
    (tmp_path / "words.vec").write_text("猫 2 4\n", encoding="utf-8")
    embedded = SubwordEmbedder(vectors=tmp_path / "words.vec").fit_transform(["爱猫"])
    assert embedded.tolist() == [[1, 2]]


def test_a_pattern_of_ones_own_is_taken_literally():
    terms = PostVectorizer(token_pattern=r"\w+").fit(["我 喜欢"]).get_feature_names_out()
    assert terms.tolist() == ["喜欢", "我"]


def test_syllabic_text_is_told_from_the_rest():
    for text in ["오늘은 좋아요 ok ㅋㅋ", "我爱猫", "コーヒーです"]:
        assert is_mostly_syllabic(check_users([text]))
    for text in ["", "an English post with 猫", "привет", "مرحبا", "ฉันไปบ้าน", "“🎉”"]:
        assert not is_mostly_syllabic(check_users([text]))
