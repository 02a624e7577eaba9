"""nltk's tagger and lemmatiser, which need data that we never download."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy from nltk.stem import WordNetLemmatizer
lazy from nltk.tag import PerceptronTagger

_WORDNET_CLASSES = {"N": "n", "V": "v", "J": "a"}


@contextmanager
def _needs_data(package: str) -> Iterator[None]:
    try:
        yield
    except LookupError:
        raise LookupError(
            f"nltk's {package!r} data was not found. Run `python -m nltk.downloader {package}`, "
            "or set NLTK_DATA to a folder that holds it."
        ) from None


@functools.cache
def _tagger() -> Any:
    with _needs_data("averaged_perceptron_tagger_eng"):
        return PerceptronTagger()


@functools.cache
def _lemmatizer() -> Any:
    lemmatizer = WordNetLemmatizer()
    with _needs_data("wordnet"):
        lemmatizer.lemmatize("loads")
    return lemmatizer


def part_of_speech_tags(words: list[str]) -> list[str]:
    return [tag for _, tag in _tagger().tag(words)]


@functools.lru_cache(maxsize=2**18)
def lemma(word: str) -> str:
    """Return an English word's base form, under its likeliest part of speech out of context."""
    lemmatize = _lemmatizer().lemmatize
    # Untagged, every word is taken for a noun, and "was" becomes "wa".
    word_class = _WORDNET_CLASSES.get(part_of_speech_tags([word])[0][0])
    return lemmatize(word, word_class) if word_class else word
