import subprocess
import sys

import pytest

from mbtikit import PostNormalizer
from tests.markers import needs_nltk_data

STEPS = ["lowercase", "urls", "dates", "emoji", "numbers", "split_punctuation"]


def normalized(text, **params):
    return PostNormalizer(**params).transform([text])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wait, I don't KNOW...", "wait , i don't know . . ."),
        ("(see https://a.org/2020-01-05?b=1,2).", "( see _url_ ) ."),
        ("on 2020-01-05, 5/1/20 or March 3rd, 2021.", "on _date_ , _date_ or _date_ ."),
        ("5 May, 2nd of june, may 4th hi:)", "_date_ , _date_ , _date_ hi _emoji_"),
        ("I may 2 go, march 3 miles", "i may _number_ go , march _number_ miles"),
        ("1,200.50 at 9:30 for 4w5 v1.2", "_number_ at _number_ for 4w5 v1 . _number_"),
        (
            "yes👩‍👩‍👧🇪🇸 1️⃣ :-) <3 xD note:Do",
            "yes _emoji_ _emoji_ _emoji_ _emoji_ _emoji_ _emoji_ note : do",
        ),
        ("¡AÑO nuevo! ¿El 5 de mayo de 2020?", "¡ año nuevo ! ¿ el _date_ ?"),
        ("cafe\u0301, pingüino", "café , pingüino"),
        ("مَرْحَبًا، عندي ٣٫٥ كتب؟ ٢٠٢٠/١/٥", "مَرْحَبًا ، عندي _number_ كتب ؟ _date_"),
        ("One.|||INTJ|||Two", "one . ||| two"),
    ],
)
def test_normalises(text, expected):
    assert normalized(text) == expected
    assert normalized(expected) == expected


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("lowercase", "hi! www.a.org 1/2/2020 🎉 7"),
        ("urls", "Hi! _url_ 1/2/2020 🎉 7"),
        ("dates", "Hi! www.a.org _date_ 🎉 7"),
        ("emoji", "Hi! www.a.org 1/2/2020 _emoji_ 7"),
        ("numbers", "Hi! www.a.org _number_ / _number_ / _number_ 🎉 _number_"),
        ("split_punctuation", "Hi ! www . a . org 1 / 2 / 2020 🎉 7"),
    ],
)
def test_each_step_alone(step, expected):
    only = {name: name == step for name in STEPS}
    assert normalized("Hi! www.a.org 1/2/2020 🎉 7", **only) == expected


@pytest.mark.parametrize("unit", ["1", "1.", "www.", "http://", ":", "^_", "🇪", "a'"])
def test_long_repeats_finish(unit):
    # Quadratic matching would take hours here.
    assert normalized(unit * 200_000 + "x end").endswith("end")


@needs_nltk_data
def test_lemmas():
    text = "She was running; the cats has us as friends"
    assert normalized(text, lemmatize=True) == "she be run ; the cat have us as friend"


def test_missing_nltk_data_gives_the_command():
    code = (
        "import nltk, mbtikit; nltk.data.path.clear();"
        "mbtikit.PostNormalizer(lemmatize=True).transform(['cats'])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "python -m nltk.downloader wordnet" in result.stderr.splitlines()[-1]
