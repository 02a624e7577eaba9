import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow.compute as pc
import regex
lazy from nltk.stem import WordNetLemmatizer
lazy from nltk.tag import PerceptronTagger

from mbtikit._core.estimator import public
from mbtikit._core.users import Users
from mbtikit.text._counting.tokens import SYMBOL, WORD, Tokens, spaced_out, words_and_marks
from mbtikit.text._type_masker import TypeMasker

# Dates can hold spaces, so they are found in whole posts, by RE2.
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|april|june|july|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?|(?-i:Mar(?:ch)?|Apr|May|Ju[nl]))"
)
# In lower case, these two are verbs unless a year or an ordinal says otherwise.
_ANY_MONTH = f"(?:{_MONTH}|march|may)"
_MES = "(?:enero|febrero|marzo|abril|mayo|junio|julio|agosto|(?:sept|nov|dic)iembre|octubre)"
_DAY, _ORDINAL, _YEAR = r"[0-3]?\d", r"[0-3]?\d(?:st|nd|rd|th)", r",? \d{4}"
_WRITTEN_DATE = (
    rf"(?i)(^|[\s(])(?:{_ANY_MONTH} {_DAY}{_YEAR}|{_DAY} {_ANY_MONTH}{_YEAR}"
    rf"|(?:{_ANY_MONTH}\.? {_ORDINAL}|{_MONTH}\.? {_DAY}|{_ORDINAL} (?:of )?{_ANY_MONTH}"
    rf"|{_DAY} (?:of )?{_MONTH})(?:{_YEAR})?|{_DAY} de {_MES}(?: del? \d{{4}})?)\b"
)
# In this order: a URL can hold a date, a date holds numbers, and a keycap emoji holds a digit.
_PLACEHOLDERS = {
    "urls": ("_url_", r"(?i)(?:https?://|\bwww\.)\S*[^\s.,;:!?)\]\"'’”»،؟]"),
    "dates": (
        "_date_",
        r"(?<![\w./-])(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d))(?!\w|[./-]\d)",
    ),
    "emoji": (
        "_emoji_",
        r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|[#*0-9]\ufe0f?\u20e3)(?![©®™])"
        + SYMBOL
        + r"|(?<![\w:;=])(?:[:;=]['-]?(?:\)+|\(+|[DPp/])|<3+|\^_*\^|[xX]D+)(?![\w/])"
        + r"|(?<=\p{L})[:;]-?(?:\)+|\(+)(?!\w)",
    ),
    "numbers": ("_number_", r"(?<!\w)\d++(?!\w)(?:[.,:٫٬]\d++(?!\w))*+"),
}
_PATTERNS = {step: regex.compile(pattern) for step, (_, pattern) in _PLACEHOLDERS.items()}


@public
class PostNormalizer(TypeMasker):
    """Standardise posts as the MBTI survey does. Each step can be switched off.

    Accents and Arabic vowel marks stay with their letters. The output is one string for each
    user, with ``|||`` between posts and single spaces between tokens.

    Parameters
    ----------
    lowercase : bool, default=True
        Convert to lower case.
    lemmatize : bool, default=False
        Reduce English words to their base forms. Needs nltk's `wordnet` and
        `averaged_perceptron_tagger_eng` data.
    urls : bool, default=True
        Replace web addresses with ``_url_``.
    dates : bool, default=True
        Replace numeric dates, and English and Spanish written ones, with ``_date_``.
    emoji : bool, default=True
        Replace emoji and common emoticons with ``_emoji_``.
    numbers : bool, default=True
        Replace numbers, in any script's digits, with ``_number_``.
    split_punctuation : bool, default=True
        Make each punctuation mark a token, and each character of a script without spaces, such
        as Chinese. An apostrophe inside a word stays.
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`.

    Examples
    --------
    >>> from mbtikit import PostNormalizer
    >>> PostNormalizer().fit_transform([["¿Qué? 3 INTJs at www.example.org :)"]])
    ['¿ qué ? _number_ at _url_ _emoji_']
    """

    lowercase: bool = True
    lemmatize: bool = False
    urls: bool = True
    dates: bool = True
    emoji: bool = True
    numbers: bool = True
    split_punctuation: bool = True

    def _rewrite(self, users: Users) -> Users:
        return Users(self.tokenize(users).lines(), users.offsets)

    def tokenize(self, users: Users) -> Tokens:
        """Return the tokens of masked users, for an estimator whose `normalizer` this is."""
        self._check_params()
        if self.dates:
            posts = pc.replace_substring_regex(users.posts, _WRITTEN_DATE, r"\1 _date_ ")
            users = Users(posts, users.offsets)
        return Tokens.between_spaces(users).split_each(self._normalize)

    def _normalize(self, text: str) -> list[str]:
        if self.split_punctuation:
            text = spaced_out(text)
        # Most tokens are a word amid punctuation, and need no regex unless like "xD" or "www".
        core = text.strip(".,!?\"'()*").lower()
        if not core.isalpha() or core.startswith(("x", "www")):
            for step, (placeholder, _) in _PLACEHOLDERS.items():
                if getattr(self, step):
                    text = _PATTERNS[step].sub(f" {placeholder} ", text)
        if self.lowercase:
            text = text.lower()
        if self.lemmatize:
            text = WORD.sub(lambda word: _lemma(word[0]), text)
        return words_and_marks(text) if self.split_punctuation else text.split()


@contextmanager
def _needs_nltk_data() -> Iterator[None]:
    try:
        yield
    except LookupError:
        raise LookupError(
            "nltk's data was not found. Run `python -m nltk.downloader wordnet "
            "averaged_perceptron_tagger_eng`, or set NLTK_DATA to a folder that holds it."
        ) from None


@functools.cache
@_needs_nltk_data()
def _tagger() -> Any:
    return PerceptronTagger()


def part_of_speech_tags(words: list[str]) -> list[str]:
    return [tag for _, tag in _tagger().tag(words)]


@functools.lru_cache(maxsize=2**18)
@_needs_nltk_data()
def _lemma(word: str) -> str:
    """Return an English word's base form, under its likeliest part of speech out of context."""
    # Untagged, every word is taken for a noun, and "was" becomes "wa".
    word_class = {"N": "n", "V": "v", "J": "a"}.get(part_of_speech_tags([word])[0][0])
    return WordNetLemmatizer().lemmatize(word, word_class) if word_class else word
