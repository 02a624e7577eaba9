"""The names that people give their columns."""

from __future__ import annotations

import re
from typing import Any

from mbtikit._core.target import TRAITS

POSTS = "post|text|body|comment|tweet|content|message|posttext|commentbody|fulltext"
TYPE = "type|label|class|target|[a-z]*(?:mbti|personality)(?:type|result|label|mbti)*"
AUTHOR = "(?:author|user)(?:id|name)?|uid|screenname|handle|participant|respondent"
ROW_ID = "id|name"

_LETTER_WORDS = {
    "E": "extr[ao]ver",
    "I": "introver",
    "S": "sens|observant",
    "N": "intuit",
    "T": "think",
    "F": "feel",
    "J": "judg",
    "P": "perc[ei]|prospect",
}


def _letters_only(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name)[:100].casefold())


def is_among(name: Any, *known: str) -> bool:
    """Match a name whatever its case, spaces, punctuation or plural."""
    return bool(re.fullmatch(f"(?:{'|'.join(known)})s?", _letters_only(name)))


def letter_named(word: Any) -> str | None:
    """Return the trait letter that "I", "is_I", "introverted" and the like stand for."""
    key = _letters_only(word).removeprefix("is")
    hits = (
        letter
        for letter, stem in _LETTER_WORDS.items()
        if key == letter.lower() or re.fullmatch(f"(?:{stem})[a-z]{{0,5}}", key)
    )
    return next(hits, None)


def trait_named(name: Any) -> str | None:
    """Return the trait of a column named like "I/E", "E vs. I" or "introverted"."""
    pair, letter = sorted(_letters_only(name).replace("vs", "").upper()), letter_named(name)
    return next((t for t in TRAITS if sorted(t) == pair or (letter and letter in t)), None)


def is_known(name: str) -> bool:
    if not 1 < len(name := name.strip()) < 30 or name[-1] in ".!":
        return False
    is_trait = len(_letters_only(name)) > 1 and trait_named(name) is not None
    return is_trait or is_among(name, POSTS, TYPE, AUTHOR, ROW_ID)
