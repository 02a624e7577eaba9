import pytest

from mbtikit._core.ragged import strings
from mbtikit.text._counting.vocabulary import entries_of, lexicon_of, positions_in

# A fingerprint covers a word's first and last eight bytes, so these all share one.
TWINS = [f"the same{middle}the same" for middle in ("", "a", "b", "ab")]
ENTRIES = [*TWINS[:3], "", "a", "a\0", "año", "오늘", *map("word{}".format, range(200))]


@pytest.mark.parametrize(
    "words",
    [[], [""], ["absent"], TWINS, ["a\0", "\0a", "a", "a", "오늘", "word7"], ENTRIES[::-1] + TWINS],
)
def test_few_words_and_many_are_found_exactly(words):
    found = positions_in(strings(["cut off", *words])[1:], lexicon_of(strings(ENTRIES)))
    assert found.tolist() == [ENTRIES.index(word) if word in ENTRIES else -1 for word in words]


def test_entries_keep_their_order():
    assert entries_of(lexicon_of(strings(ENTRIES)[2:])).to_pylist() == ENTRIES[2:]
