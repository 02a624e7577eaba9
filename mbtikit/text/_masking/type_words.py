"""Which words give a type away."""

import functools
import re
import unicodedata

from mbtikit.text._masking.spans import ranges_in

SLOTS = ("ei", "sn", "tf", "jp")
WILDCARDS = "*_?"
_FLAGS = re.IGNORECASE | re.VERBOSE | re.ASCII

# Accented, full-width, bold and circled letters, which tokenisers turn back into plain ones.
_LOOKALIKES = (
    "\u00c0-\u02e4\ua730\ua731\u1d00-\u1eff\u2071\u207f-\u209c\u2102-\u217f\u24b6-\u24e9"
    "\ufb00-\ufb06\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d6a5\U0001f130-\U0001f149"
    "\U0001f150-\U0001f189\U0001f1e6-\U0001f1ff"
)
# Control, combining and zero-width characters, which tokenisers drop.
_INVISIBLES = (
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u00ad\u0300-\u036f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\ufe00-\ufe0f\ufeff\ufffd"
)
DISGUISES = _LOOKALIKES + _INVISIBLES
_DISGUISED = re.compile(f"[{DISGUISES}]")
# Unicode gives no plain form for small capitals, white-on-black letters or those of flags.
_PLAIN_FORMS = str.maketrans("ıɪᴇꜱɴᴛꜰᴊᴘ", "iIESNTFJP") | {
    first + place: ord("A") + place for first in (0x1F150, 0x1F170, 0x1F1E6) for place in range(26)
}
_INVISIBLE = re.compile(f"[{_INVISIBLES}]")

_CODE = "".join(f"[{slot}x]" for slot in SLOTS)
# I-N-T-J, IN_J, INTJ/P, IN[T]J, and a letter set in bold with forum markup.
_MARKUP = r"\[/?[a-z]{1,5}(?:=[\#\w]{1,9})?\]|</?[a-z]{1,6}>|\*\*|__"
_PUNCTUATED = rf"(?:(?:{_MARKUP}){{1,2}}|--|\\?[-./_*|,–—~+]|[()\[\]]{{1,2}})?".join(
    rf"(?:[{slot}](?:/[{slot}])?|x|\\?[{WILDCARDS}])" for slot in SLOTS
)
# I N T J; I - N - T - J; I (89%) N (75%) T (12%) J.
_SPACE = r"(?:\r\n?+|[ \t\n\u00a0\u2000-\u200a\u2028\u2029\u202f\u205f\u3000])"
_PERCENTAGE = rf"{_SPACE}?[-:(]?{_SPACE}?\d{{1,3}}%\)?"
_SPACED = rf"(?:{_PERCENTAGE})?{_SPACE}?(?:--|[-.,/|–—])?{_SPACE}{{1,3}}".join(
    f"[{slot}x]" for slot in SLOTS
)
MOST_SPACES_IN_A_CODE = 18  # six in each of those three gaps
# IN-J and INT J. In lower case these could be parts of ordinary words.
_BROKEN = "(?-i:[EI][SN]-[JP]|[EI]-[TF][JP]|[EI][ ]?[SN][ ]?[TF][ ]?[JP])"
_SPELT = f"{_PUNCTUATED}|{_SPACED}|{_BROKEN}"

# A match never ends inside a word, so removing one cannot uncover another.
_WORD_EDGE = "(?!(?<=[a-z])[a-z])"
# The lookahead changes no match, but passes over other scripts quickly.
_CANDIDATE = re.compile(
    rf"""(?= [a-z\\{WILDCARDS}] )
         (?: {_WORD_EDGE} (?P<spelt> (?:{_SPELT}) s? ) {_WORD_EDGE}
           | (?<![a-z]) (?P<word> [a-z]*? {_CODE} [a-z]*+ ) )
         (?: (?:['’`´]s|-[at]) (?![a-z]) )?""",
    _FLAGS,
)
_EACH_CODE = re.compile(f"(?=({_CODE}))", _FLAGS)
# Ordinary words hold a code by accident where -ent, -est, -ist, -int or -ext meets one of these:
# commitmentphobe, chestplate, nextpage.
_COMPOUND_ENDING = re.compile(
    r"""(?<=[a-z]{3}t)
        (?: ph(?:ob|il|on|ot|al|as) | pa(?:ge|ck|per|th|w|y) | pi(?:c|ece|pe) | pla(?:ce|te|y|n)
          | po(?:int|st|rt|cket|wer) | pr(?:ess|int|ice|act|oce|oof) | job )""",
    _FLAGS,
)
_ORDINARY_PUNCTUATION = re.compile(r"[IiEe][sn][*_?\\]+|[A-Za-z][a-z]{2}\?|xxxx")

_JARGON = re.compile(
    r"""(?<![a-z]) (?<!sci[ -]) (?<![wh]i[ -]) (?<!lo[ -])
        (?: [nstf][ie] (?:-?(?:dom|aux|tert|inf)s?)?
          | (?-i: (?:[NSTF][ie]){2,4} )
          | (?: [sn][tf][jp] | n[tfjp] | s[jp] | [tf][jp] ) s?
          | (?-i: (?: S[TF] | [EI][SN][TFJP] | [EI][TF][JP] ) s? )
          | [a-z]*? (?:intr[oa]|extr[oa]|ambi) ver[ts] [a-z]*+
        ) (?![a-z])""",
    _FLAGS,
)


def code_spans(text: str, *, jargon: bool = False) -> list[tuple[int, int]]:
    """Return the sorted spans of the words that hold a type code, and of jargon if asked."""
    is_plain = text.isascii() and text.isprintable()
    plain = text if is_plain else _DISGUISED.sub(lambda match: _undisguised(match[0]), text)
    spans = [match.span() for match in _CANDIDATE.finditer(plain) if _is_code(match)]
    if jargon:
        spans = sorted(spans + [match.span() for match in _JARGON.finditer(plain)])
    if not spans or plain == text:
        return spans
    # Where in `text` each character of `plain` starts.
    origins = [index for index, char in enumerate(text) for _ in _undisguised(char)] + [len(text)]
    return [(origins[start], max(origins[stop], origins[stop - 1] + 1)) for start, stop in spans]


def blanked(text: str, spans: list[tuple[int, int]]) -> str:
    """Replace sorted spans, which may overlap, with spaces."""
    kept, position = [], 0
    for start, stop in spans:
        kept.append(text[position:start])
        position = max(position, stop)
    # A space, not nothing: joining the two sides could spell a new code.
    return " ".join([*kept, text[position:]])


@functools.lru_cache(maxsize=4096)
def _undisguised(char: str) -> str:
    if not _DISGUISED.match(char):
        return char
    return _INVISIBLE.sub("", unicodedata.normalize("NFKD", char)).translate(_PLAIN_FORMS)


def disguised_endings() -> str:
    """Return the look-alikes of the letters with which a code can end."""
    codes = (code for a, z in ranges_in(_LOOKALIKES) for code in range(ord(a), ord(z) + 1))
    endings = set(f"{SLOTS[-1]}x")
    return "".join(char for char in map(chr, codes) if endings & set(_undisguised(char).lower()))


def _is_code(match: re.Match[str]) -> bool:
    if word := match["word"]:
        return any(_names_a_type(word, hit.start(), hit[1]) for hit in _EACH_CODE.finditer(word))
    spelt = match["spelt"]
    return sum(map(str.isalpha, spelt)) >= 2 and not _ORDINARY_PUNCTUATION.fullmatch(spelt)


def _names_a_type(word: str, start: int, code: str) -> bool:
    # Capitals set a code apart from the rest of its word, as in "myINTPage".
    stands_out = not code.islower() and not word.isupper()
    wildcards = code.lower().count("x")
    if wildcards >= 3:
        return wildcards == 3 and stands_out
    return stands_out or not _COMPOUND_ENDING.match(word, start + 3)
