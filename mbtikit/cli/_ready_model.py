"""What the command line knows of the ready model."""

from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np

from mbtikit._core.ragged import offsets_of
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.text._counting.lexicon import positions_in
from mbtikit.text._counting.words import find_words
from mbtikit.text._vectorizer import PostVectorizer

# The figures are those of docs/ready-model.md.
WORTH = (
    "This is a guess from wording, not a test. From 50 forum or Reddit posts, the ready model "
    "gets a letter right 7 times in 10, and the whole type 1 time in 4; from less text, or another "
    "kind, less often. Do not judge anyone by it."
)
# Links and handles are in no language, and short words are in every one.
_PLAIN_WORD = r"^[\"(]?([^\W\d_]{3,})[\").,;:!?]*$"
_LEAST_SHARE_OF_KNOWN_WORDS = 0.5


def english_only(
    model: MBTIClassifier, batches: Iterable[list[list[str]]]
) -> Iterator[list[list[str]]]:
    """Leave no posts to users of another language, where look-alike words would pass for habits."""
    known_words = cast(PostVectorizer, model.features_[0]).terms_
    for batch in batches:
        words = find_words(model.readable(batch), _PLAIN_WORD, True, keep_clauses=False)
        is_known = (positions_in(words.vocabulary, known_words) >= 0)[words.ids]
        bounds = words.post_offsets[words.user_offsets]
        n_known = np.diff(offsets_of(is_known)[bounds])
        is_english = n_known >= _LEAST_SHARE_OF_KNOWN_WORDS * np.diff(bounds)
        yield [posts if kept else [] for posts, kept in zip(batch, is_english, strict=True)]
