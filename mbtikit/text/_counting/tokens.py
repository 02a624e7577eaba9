"""Words in any script, as integers, so that work is done once for each distinct word."""

import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from mbtikit._core.ragged import bytes_of, factorize, from_bytes, join, owners_of, strings
from mbtikit._core.users import Users

DEFAULT_PATTERN = r"(?u)\b\w\w+\b"

# The regex package, unlike re, counts Arabic vowel marks and combining accents as part of a word.
WORD = regex.compile(r"\w+(?:['’]\w+)*")
# A flag, or a character with its modifiers. Not \X, which is quadratic on a run of flags.
SYMBOL = (
    r"(?:\p{Regional_Indicator}{2}|\S(?:[\p{M}\p{Emoji_Modifier}\U000e0020-\U000e007f]|\u200d\S)*)"
)
_WORDS_AND_MARKS = regex.compile(f"{WORD.pattern}|{SYMBOL}")

# Finding the words of a script without spaces takes a dictionary, so smaller units stand in: a
# Han or hiragana character, a run of katakana, and in Thai, Lao, Khmer and Burmese a letter with
# its vowels.
_UNSPACED_UNIT = (
    r"[\p{Han}\p{Hiragana}]\p{M}*|\p{Katakana}[\p{Katakana}ー]*"
    r"|\p{Logical_Order_Exception}?[\p{Line_Break=SA}&&\p{L}][\p{M}ะาำະາ]*"
)
_UNSPACED_UNITS = regex.compile(f"(?V1)({_UNSPACED_UNIT})")
_MAYBE_UNSPACED = re.compile("[^\0-\u0dff\u2000-\u2bff가-힣]")  # Thai is the first such script
_SPACED_LETTER = r"[[\p{L}\p{N}_]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]]"
_LONG_WORDS = regex.compile(rf"(?V1){_SPACED_LETTER}[{_SPACED_LETTER}\p{{M}}]+|{_UNSPACED_UNIT}")


@dataclass(frozen=True)
class Tokens:
    """Post ``p`` is ``vocabulary[ids[post_offsets[p]:post_offsets[p + 1]]]``.

    User ``u`` wrote posts ``user_offsets[u]:user_offsets[u + 1]``.
    """

    vocabulary: pa.Array
    ids: np.ndarray
    post_offsets: np.ndarray
    user_offsets: np.ndarray

    @classmethod
    def between_spaces(
        cls, users: Users, *, lowercase: bool = False, marks_apart: bool = False
    ) -> Tokens:
        """Split posts at white space; `marks_apart` also cuts off most punctuation, for speed."""
        utf8, offsets = bytes_of(users.posts)
        starts = _token_starts(utf8, offsets, marks_apart)
        # Each token keeps its trailing spaces for now, so that no text is copied.
        ids, padded = factorize(from_bytes(utf8, np.append(starts, len(utf8))))
        tokens = cls(padded, ids, starts.searchsorted(offsets), users.offsets)
        words = pc.ascii_rtrim_whitespace(padded)
        tokens = tokens.respell(_lowered(words) if lowercase else words)
        letters = bytes_of(tokens.vocabulary)[0].tobytes().decode()
        # So far only ASCII white space has split them.
        has_other_spaces = letters.split(maxsplit=1) != [letters]
        return tokens.split_each(str.split) if has_other_spaces else tokens

    def split_each(self, split: Callable[[str], Sequence[str]]) -> Tokens:
        """Replace every token with the zero or more tokens that `split` makes of it."""
        parts: list[str] = []
        ends = [0]
        # Keeping a list for each word would set the garbage collector off again and again.
        for word_parts in map(split, self.vocabulary.to_pylist()):
            parts += word_parts
            ends.append(len(parts))
        part_ids, vocabulary = factorize(strings(parts))
        by_token = pa.LargeListArray.from_arrays(ends, part_ids).take(self.ids)
        post_offsets = by_token.offsets.to_numpy()[self.post_offsets]
        return Tokens(vocabulary, by_token.values.to_numpy(), post_offsets, self.user_offsets)

    def respell(self, spellings: pa.Array) -> Tokens:
        """Replace the vocabulary; tokens that are now spelt alike become one."""
        new_ids, vocabulary = factorize(spellings)
        return replace(self, vocabulary=vocabulary, ids=new_ids.take(self.ids))

    def owners(self) -> np.ndarray:
        """Return the user who wrote each token."""
        return owners_of(np.diff(self.post_offsets[self.user_offsets]))

    def lines(self) -> pa.Array:
        """Return each post's tokens, with spaces between them."""
        return join(self.vocabulary.take(self.ids), self.post_offsets, " ")

    def posts(self) -> pa.Array:
        """Return each post's tokens."""
        return pa.LargeListArray.from_arrays(self.post_offsets, self.vocabulary.take(self.ids))


# The apostrophe and the underscore may be parts of a word.
_IS_MARK = bytes(chr(byte) in set(string.punctuation) - set("'_") for byte in range(256))
_LAST_BYTE_OF_JOINER = "\u200d".encode()[-1]


def _token_starts(utf8: np.ndarray, offsets: np.ndarray, marks_apart: bool) -> np.ndarray:
    is_space = (utf8 == ord(" ")) | (utf8 - np.uint8(ord("\t")) <= ord("\r") - ord("\t"))
    may_start = np.empty(len(utf8) + 1, bool)
    may_start[1:] = is_space
    # The lower case of Σ depends on the letters around it, even beyond a full stop.
    if marks_apart and "Σ".encode() not in (content := utf8.tobytes()):
        is_mark = np.frombuffer(content.translate(_IS_MARK), bool)
        # A mark stays with what may modify it, as in a keycap emoji, or is joined to it.
        may_start[1:-1] |= is_mark[:-1] & (utf8[1:] < 0x80)
        may_start[1:-1] |= is_mark[1:] & (utf8[:-1] != _LAST_BYTE_OF_JOINER)
    may_start[offsets] = True
    return (may_start[:-1] > is_space).nonzero()[0]


def _lowered(words: pa.Array) -> pa.Array:
    """Lower all words in one call of Python's. Arrow's would get İ and a final Σ wrong."""
    lines = join(words, np.array([0, len(words)]), "\n")[0].as_py()
    return pc.split_pattern(strings([lines.lower()]), "\n").values[: len(words)]


def is_mostly_syllabic(users: Users) -> bool:
    """Say whether most of the text is Korean, Chinese or Japanese, with a syllable per character.

    Most words there have one to three characters, so longer character n-grams seldom recur.
    """
    utf8 = bytes_of(users.posts)[0]
    # Kana, Han and Hangul take three bytes, and nearly all that starts with these is one of them.
    syllables = np.count_nonzero((utf8 >= 0xE3) & (utf8 <= 0xED))
    return bool(3 * syllables > len(utf8) / 2)


def _has_spaces(text: str) -> bool:
    """A quick test that the text holds nothing of a script without spaces."""
    return text.isascii() or not _MAYBE_UNSPACED.search(text)


def spaced_out(text: str) -> str:
    """Put spaces around each unit of a script that has none."""
    return text if _has_spaces(text) else " ".join(_UNSPACED_UNITS.split(text, concurrent=False))


def words_and_marks(text: str) -> list[str]:
    """Split text into words, punctuation marks and emoji."""
    # Without concurrent=False, threads would release and retake the GIL at every word.
    return [text] if text.isalpha() else _WORDS_AND_MARKS.findall(text, concurrent=False)


_PUNCTUATION = string.punctuation.replace("_", "").encode()
_PUNCTUATION_TO_SPACE = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


def find_words(users: Users, pattern: str | None, lowercase: bool) -> Tokens:
    """Split users by a `token_pattern`."""
    if pattern == DEFAULT_PATTERN:
        # Cutting at punctuation first leaves far fewer distinct tokens for the regex.
        utf8, offsets = bytes_of(users.posts)
        posts = from_bytes(utf8.tobytes().translate(_PUNCTUATION_TO_SPACE), offsets)
        tokens = Tokens.between_spaces(Users(posts, users.offsets), lowercase=lowercase)
        return tokens.split_each(_long_words)
    tokens = Tokens.between_spaces(users, lowercase=lowercase, marks_apart=pattern is None)
    if pattern:
        return tokens.split_each(re.compile(pattern).findall)
    return tokens.split_each(lambda text: words_and_marks(spaced_out(text)))


def _long_words(text: str) -> list[str]:
    """Return the words of two or more characters, and the units of scripts without spaces."""
    if text.isalnum() and _has_spaces(text):
        return [text] if len(text) > 1 else []
    return _LONG_WORDS.findall(text, concurrent=False)
