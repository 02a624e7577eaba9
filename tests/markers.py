import nltk
import pytest


def _has_nltk_data():
    try:
        nltk.data.find("taggers/averaged_perceptron_tagger_eng/")
        nltk.corpus.wordnet.ensure_loaded()
    except LookupError:
        return False
    return True


needs_nltk_data = pytest.mark.skipif(
    not _has_nltk_data(), reason="needs nltk's data; set NLTK_DATA"
)
