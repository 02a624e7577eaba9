import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from mbtikit import TYPES, TypeMasker
from mbtikit.text._masking import without_codes
from mbtikit.text._masking.typography import plain_text


def masked(text, mask="types"):
    return TypeMasker(mask=mask).transform([text])[0]


def words(text):
    return re.findall(r"[^\W_]+", text)


@pytest.mark.parametrize("code", TYPES)
@pytest.mark.parametrize("case", [str.upper, str.lower, str.title])
@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "{}s",
        "{}'s",
        "{}’s",
        "{}-A",
        "{}-t",
        "{}ness",
        "{}ish",
        "({})",
        "_{}_",
        "{}/{}",
        "{}x{}",
        "#{}problems",
        "#proud{}",
        "#just{}things",
        "#an{}andproud",
        "@the{}guy",
        "@{}lady",
    ],
)
def test_every_written_form_of_a_code_is_removed(code, case, form):
    assert words(masked(f"so {form.replace('{}', case(code))} here")) == ["so", "here"]


@pytest.mark.parametrize(
    "form",
    [
        *[
            "xNTP",
            "xntps",
            "INxJ",
            "ExxP",
            "Ixxx",
            "xxTJs",
            "#xntplife",
            "@ExxxGirl",
            "myINTPage",
            "*NFP",
            "IN_J",
            "I?TJ",
            "E**J",
        ],
        *[r"INTJ/P", r"I/ENFP", r"IS/NTP", r"INT(P)", r"I-N-T-J", r"i.n.f.p.", r"E\_FP"],
        *["INT[J]", "IN[T]J", "IN<b>F</b>P", "I[/B]NTJ", "IN**T**J", "IN-J", "INT J", "ɪɴᴛᴊ"],
        *["I - N - T - J", "I, N, T, J", "I / N / T / J", "I–N–T–J", "I  N\u00a0T\tJ"],
        *["I (89%) N (75%) T (9%) J", "E 60%, N 70%, F 55%, P"],
        *["I N T J", "ＩＮＴＪ", "𝐈𝐍𝐓𝐉", "ÍNTJ", "İNTJ", "ıntj", "IN\u200bTJ", "I\u0301NTJ"],
        *["Ｉ Ｎ Ｔ Ｊ", "𝐈 𝐍 𝐅 𝐏", "I N T \x01J", "I\r\nN\r\nT\r\nJ", "I\u202fN\u202fT\rJ"],
        *["E (6%)\r\n\r\nN (7%)\r\n\r\nF (5%)\r\n\r\nP", "I~N~T~J", "I+N+T+J"],
    ],
)
def test_wildcards_and_disguises_are_removed(form):
    assert words(masked(f"so {form} here")) == ["so", "here"]


@pytest.mark.parametrize("form", ["🅸🅽🆃🅹", "🅘🅝🅣🅙", "ⒾⓃⓉⒿ", "🇮 🇳 🇹 🇯"])
def test_codes_in_symbols_are_removed(form):
    assert masked(f"🇫🇷 {form} 🅰").split() == ["🇫🇷", "🅰"]


def test_the_rest_of_a_url_or_unspaced_sentence_stays():
    assert words(masked("a.org/intj-forum/5?q=ENFP2")) == ["a", "org", "forum", "5", "q", "2"]
    assert words(masked("我是INTJ的人")) == ["我是", "的人"]


@pytest.mark.parametrize(
    "text",
    [
        "commitmentphobe nextpage COMMITMENTPHOBE Westphalia chestplate studentjobs textpost",
        "what it is?? **Come in** Was ist? xxxx **** ???? f*** exxxxcellent",
        "is the print job in 5 p.m. info? Café naïve ❤",
        "in-person, in t p, is it in, sort of p",
        "Ni dom, an NT introvert",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert masked(text) == text


def test_jargon():
    jargon = "INTJ Ni fe Ti-dom NiTe NTs sj NFP IFP introverts Extraversion extroverted ambivert"
    assert words(masked(f"so {jargon} here", "jargon")) == ["so", "here"]
    ordinary = "sci-fi Wi-Fi isn't fine nite 1st St. Nick sets"
    assert masked(ordinary, "jargon") == ordinary


def test_none_removes_nothing():
    assert masked("INTJ|||Ni", None) == "INTJ ||| Ni"


_FRAGMENTS = [*"IENSTFJPXintjx *_?-/.|()'#é\u200b\n", "INTJ", "enfp", "hobe", "Ni", "|||"]


@settings(max_examples=1500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_FRAGMENTS), max_size=14).map("".join))
def test_nothing_survives_and_masking_twice_equals_once(text):
    once = masked(text)
    assert not re.search("(?i)[ei][sn][tf][jp](?!hobe)", once.replace("\u200b", ""))
    assert masked(once) == once


def near_code(rng):
    gaps = ["\r\n", "\r\n" * 3]
    gaps += [
        *" \t\r\n~\u202f-./_*,–(\\\u00a0\u2003\u200b\u0301\x01",
        " - ",
        "   ",
        "[b]",
        " (89%) ",
    ]
    usual = rng.choice(["", " ", rng.choice(gaps)])
    parts = [rng.choice(["", "so ", "a", "é", "#", "я"])]
    for letters in ("IeXÍ*", "NsxＮ_", "TfX?a", "JpxＪ𝐏*?"):
        parts += [rng.choice(letters), usual, rng.choice([*[""] * 50, *gaps])]
    return "".join([*parts, rng.choice(["", "s", "s ok", "'s", "-A", "hobe", "я"])])


def test_the_quick_scan_misses_nothing_that_searching_whole_posts_finds():
    rng = random.Random(0)
    posts = ["".join(near_code(rng) for _ in range(rng.randrange(3))) for _ in range(30_000)]
    posts += ["IN", "TJ", "I N", "T J"]
    found = TypeMasker().transform([[post] for post in posts])
    assert list(map(words, found)) == [words(without_codes(plain_text(post))) for post in posts]


@pytest.mark.parametrize("mask", ["types", "jargon"])
@pytest.mark.parametrize("unit", ["x", "i", "*", "é", "i ", "e/", "ext"])
def test_long_repeats_finish(unit, mask):
    # Quadratic matching would take hours here.
    assert masked(unit * 200_000 + " INTJ end", mask).endswith("end")


def test_feeds_a_scikit_learn_vectorizer():
    pipeline = make_pipeline(TypeMasker(), TfidfVectorizer()).fit([["INTJ here", "rain"]])
    assert pipeline[-1].get_feature_names_out().tolist() == ["here", "rain"]
