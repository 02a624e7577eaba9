import random
import unicodedata

import pytest

from mbtikit import TYPES, PostVectorizer, TypeMasker
from mbtikit.text._masking import widest

HANGUL = """
인프피 인프제 인티제 인팁 엔프피 엔프제 엔티제 엔팁
잇프피 잇프제 잇티제 잇팁 엣프피 엣프제 엣티제 엣팁
인티피 엔뿌삐 잇픕 잉프피 엥프피 앤프제 인프재 엔프젠 씹프피 인프J 이엔티피 아이에스에프제이
"""


def masked(text, mask="types"):
    return TypeMasker(mask=mask).transform([text])[0].split()


@pytest.mark.parametrize("name", HANGUL.split())
def test_korean_names_go_with_their_particles(name):
    text = f"저는 {name}입니다 남자{name}라서 좋아요 {name}"
    for form in ("NFC", "NFD"):
        assert masked(unicodedata.normalize(form, text)) == ["저는", "남자", "좋아요"]


@pytest.mark.parametrize("code", TYPES)
@pytest.mark.parametrize(
    ("latin", "others"),
    [
        ("EISNTFJP", "ЭИСНТФЖП"),
        ("EISNTFJP", "еиснтфйп"),
        ("EISTJP", "ЕІЅТЈР"),
        ("EISTJP", "еіѕтјр"),
        ("EINTP", "ΕΙΝΤΡ"),
        ("I", "İ"),
    ],
)
def test_cyrillic_names_and_look_alike_letters(code, latin, others):
    assert masked(f"я {code.translate(str.maketrans(latin, others))} да") == ["я", "да"]


@pytest.mark.parametrize(
    "name",
    [
        *["инфпшка", "Интджей", "ай-эн-ти-джей", "хNТР", "І-N-Т-Р", "myІNТРlife", "ЕNТРs"],
        *["アイエヌエフピー", "イー・エス・ティー・ジェイ", "ไอเอ็นเอฟพี", "आईएनटीजे", "آی ان اف پی"],
    ],
)
def test_other_spellings(name):
    assert masked(f"so {name} here") == ["so", "here"]


@pytest.mark.parametrize(
    "text",
    [
        "개인프로젝트 포인트제 인프라 엔티티 기프티콘 꿀팁 디자인팁 스킨십팁 애정결핍 인풋",
        "центр сестра интернет информация инфа история есть эстет Вестпойнт интрига ЕСТЬ тех",
        "개인프필 게임팁 개인프젝 파티피플",
        "ΚΕΝΤΡΟ κέντρο είναι",
        "我是i人 アイス エスプレッソ",
    ],
)
def test_ordinary_words_survive(text):
    assert masked(text) == text.split()


def test_much_text_is_masked_as_a_little_is():
    pieces = [
        *HANGUL.split(),
        "잇 팁",
        "게임팁",
        "инфпшка",
        "ай эн ти пи",
        "І N Т Р",
        "центр",
        "ЕNТР",
    ]
    pieces += ["да", "so", "ไอเอ็นเอฟพี", "좋아요", ", ", "\n"] * 10
    rng = random.Random(0)
    users = [[" ".join(rng.choices(pieces, k=6)) for _ in range(3)] for _ in range(300)]
    masker = TypeMasker()
    found = masker.transform(users)
    assert found == [masker.transform([user])[0] for user in users]
    assert set(" ".join(found).split()) == {"게임팁", "центр", "да", "so", "좋아요", ",", "|||"}


def test_jargon_in_other_scripts():
    text = "我是i人 他是E人 AI人才 Интроверты 내향적인 인프피 ЕNTP"
    assert masked(text, "jargon") == ["我是", "他是", "AI人才"]


def test_a_list_masks_its_words_as_well_as_the_types():
    mask = ["Ravenclaw", "male", "type 4", "Straße", "ЛЕВ", "집순이", "水瓶座", "c++", "l’ami"]
    text = (
        "INTJ RAVENCLAWS ravenclaw's female Male Type\xa04 STRASSE лев левша 집순이예요 "
        "我是水瓶座的 C++ l'ami Ni"
    )
    assert masked(text, mask) == ["female", "левша", "예요", "我是", "的", "Ni"]
    assert masked("Ni male jargon INTJ", ("jargon", "male")) == ["jargon"]
    assert masked("a INTJ", []) == masked("a INTJ", ["\u200b"]) == ["a"]


@pytest.mark.parametrize("mask", ["ravenclaw", ["ok", ""], [4], [["nested"]]])
def test_a_bad_mask_is_refused(mask):
    with pytest.raises(ValueError, match=r"mask must be .* a list of further words"):
        PostVectorizer(mask=mask).fit(["some words"])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (None, None, None),
        (None, ["a"], ["a"]),
        ("types", None, "types"),
        ("types", "jargon", "jargon"),
        ("types", ["a"], ["a"]),
        ("jargon", ["a"], ["jargon", "a"]),
        (("a", "b"), ["b", "c"], ["a", "b", "c"]),
    ],
)
def test_widest(first, second, expected):
    assert widest(first, second) == expected
