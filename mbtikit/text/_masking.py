"""Remove the words that give a type away."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._users import Users, check_users

_SLOTS = ("ei", "sn", "tf", "jp")

# Accented, full-width, bold and circled letters, which tokenisers turn back into plain ones.
_LOOKALIKES = (
    "\u00c0-\u024f\u02b0-\u02e4\u1d2c-\u1eff\u2071\u207f-\u209c\u2102-\u217f\u24b6-\u24e9"
    "\ufb00-\ufb06\uff01-\uff5e\U0001d400-\U0001d6a5\U0001f130-\U0001f149"
)
# Control, combining and zero-width characters, which tokenisers drop.
_INVISIBLES = (
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u00ad\u0300-\u036f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\ufe00-\ufe0f\ufeff\ufffd"
)
_DISGUISE = f"[{_LOOKALIKES}{_INVISIBLES}]"
_DISGUISED_CHARACTER = re.compile(_DISGUISE)
_INVISIBLE_CHARACTER = re.compile(f"[{_INVISIBLES}]")

# A fast over-estimate (RE2 syntax) of the posts that the exact patterns below could change.
_SUSPECT = "(?i)" + "|".join(
    [
        r"[-./_*|()\\]{0,2}".join(f"[{slot}x*_?]" for slot in _SLOTS),
        r"[ei]/[ei]|[sn]/[sn]|[tf]/[tf]",
        r"\.? ".join(f"[{slot}x]" for slot in _SLOTS),
        _DISGUISE,
    ]
)

_CODE = "".join(f"[{slot}x]" for slot in _SLOTS)
_PUNCTUATED = r"(?:\\?[-./_*|]|[()]{1,2})?".join(
    rf"(?:[{slot}](?:/[{slot}])?|x|\\?[*_?])" for slot in _SLOTS
)
_SPACED = r"\.? ".join(f"[{slot}x]" for slot in _SLOTS)
# A match is always whole words, so removing one cannot uncover another.
_CANDIDATE = re.compile(
    rf"""(?<![a-z])
    (?: (?P<written_out> (?:{_PUNCTUATED}|{_SPACED}) s? ) | (?P<word> [a-z]*?{_CODE}[a-z]*+ ) )
    (?![a-z])
    (?: ['’`´]s (?![a-z]) | -[at] (?![a-z/.*_?|()\\-]| [snx][ .]) )?""".replace(
        "| [snx]", r"|\ [snx]"
    ),
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_CODES_IN_WORD = re.compile(f"(?=({_CODE}))", re.IGNORECASE)
# Ordinary words hold a code by accident where "-ent", "-est", "-ist", "-int" or "-ext" meets one
# of these: commitmentphobe, chestplate, nextpage, studentjobs.
_COMPOUND_ENDINGS = re.compile(
    r"(?i)(?<=[a-z]{4})(?<=t)(?:ph[aio]|pa(?:ck|d|ge|int|l|n|per|r|ss|th|w|y)|pe[nr]|pi[cenp]"
    r"|pl[au]|po[ciorsw]|pr[aeio](?!b|ud)|pu[blmr]|jo[bu])"
)
_ORDINARY_PUNCTUATION = re.compile(r"[IiEe][sn][*_?\\]{2,4}|[A-Za-z][a-z]{2}\?|x{4}")

_FUNCTION = "(?:[ns][ie]|[tf][ie])"
_JARGON = re.compile(
    rf"""(?<![a-z])(?<!sci[ -])(?<![wh]i[ -])(?<!lo[ -])
    (?: {_FUNCTION}(?:-?(?:dom|aux|tert|inf)s?)?
      | (?-i:(?:[NSTF][ie]){{2,4}})
      | (?:[sn][tf][jp]|n[tfjp]|s[jp]|[tf][jp])s?
      | (?-i:(?:S[TF]|[EI][SN][TFJP]|[EI][TF][JP])s?)
      | [a-z]*?(?:intr[oa]|extr[oa]|ambi)ver[ts][a-z]*+
    )(?![a-z])""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


def read_users(X: Any, mask: str | None) -> Users:
    """Check X and mask it. Every estimator reads text through this function."""
    users = check_users(X)
    if mask is None:
        return users
    return Users.from_lists(
        [
            list(filter(None, posts))
            for chunk in users.chunks()
            for posts in Users(_mask_posts(chunk.posts, mask), chunk.offsets)
        ]
    )


def _mask_posts(posts: list[str], mask: str) -> list[str]:
    if mask == "jargon":
        return [mask_text(post, jargon=True) for post in posts]
    masked = list(posts)
    suspects = pc.match_substring_regex(pa.array(posts, pa.large_string()), _SUSPECT)
    for index in np.flatnonzero(suspects).tolist():
        masked[index] = mask_text(posts[index])
    return masked


def mask_text(text: str, *, jargon: bool = False) -> str:
    """Replace each word that holds a type code, and jargon if asked, with a space."""
    plain, origins = _undisguise(text)
    spans = [match.span() for match in _CANDIDATE.finditer(plain) if _is_code(match)]
    if jargon:
        spans = sorted(spans + [match.span() for match in _JARGON.finditer(plain)])
    if not spans:
        return text
    if origins is not None:
        spans = [
            (origins[start], max(origins[stop], origins[stop - 1] + 1)) for start, stop in spans
        ]
    kept, position = [], 0
    for start, stop in spans:
        kept.append(text[position:start])
        position = max(position, stop)
    return "  ".join([*kept, text[position:]]).strip()


def _undisguise(text: str) -> tuple[str, list[int] | None]:
    """Return the text in plain letters, and where in `text` each of its characters starts."""
    if not _DISGUISED_CHARACTER.search(text):
        return text, None
    plain = {
        char: _INVISIBLE_CHARACTER.sub("", unicodedata.normalize("NFKD", char)).replace("ı", "i")
        for char in set(_DISGUISED_CHARACTER.findall(text))
    }
    pieces = [plain.get(char, char) for char in text]
    origins = [index for index, piece in enumerate(pieces) for _ in piece]
    return "".join(pieces), [*origins, len(text)]


def _is_code(match: re.Match[str]) -> bool:
    if word := match["word"]:
        return any(
            _names_a_type(word, hit.start(), hit[1]) for hit in _CODES_IN_WORD.finditer(word)
        )
    written = match["written_out"]
    letters = sum(map(str.isalpha, written))
    return letters >= 2 and not _ORDINARY_PUNCTUATION.fullmatch(written)


def _names_a_type(word: str, start: int, code: str) -> bool:
    wildcards = code.lower().count("x")
    if wildcards >= 3:
        return False
    # Capitals set a code apart from its word, as in "myINTPpage".
    case_blends_in = code.islower() or word.isupper()
    return not (case_blends_in and _COMPOUND_ENDINGS.match(word, start + 3))
