"""The names that people give their columns, and the ways they write a type."""

from __future__ import annotations

import re
import unicodedata

from mbtikit._core.mbti import TRAITS, normalize_type

POSTS = (
    r"(?:post|text|body|comment|tweet|content|message|essay|status|(?:post|full|tweet)text"
    r"|commentbody)s?\d*"
)
TYPE = "type|label|class|target|[a-z]*(?:mbti|personality)(?:type|result|label|mbti)*"
AUTHOR = (
    "(?:(?:post|comment|tweet)s?)?(?:author|user|writer|participant|respondent|sender|speaker)"
    "(?:id|name)?|uid|authid|(?:screen|nick)name|handle|from(?:id)?"
)
#: Two people may share one of these.
ROW_ID = "id|name"
#: These describe a post, not a person.
OF_A_POST = "permalink|date|datetime|timestamp|created(?:at|utc)?|(?:post|comment|tweet|message)id"
BOARD = r"\w*(?:subreddit|board|forum|channel|community|topic|thread)(?:name|id)?|sub"
CATEGORY = (
    "gender|sex|age|agegroup|country|lang|language|source|split|year|score|like"
    r"|\w*(?:type|label|class|target|mbti)\w*"
)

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


def plain(name: str) -> str:
    """Return a name without its case, width, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:100]).casefold())


def type_in(cell: str) -> str | None:
    return normalize_type(unicodedata.normalize("NFKC", cell)) if len(cell) < 100 else None


def is_among(name: str, *known: str) -> bool:
    return bool(re.fullmatch(f"(?:{'|'.join(known)})s?", plain(name)))


def letter_named(word: str) -> str | None:
    """Return the trait letter that "I", "is_I", "introverted" and the like stand for."""
    key = plain(word).removeprefix("is")
    for letter, stem in _LETTER_WORDS.items():
        if re.fullmatch(f"{letter.lower()}|(?:{stem})[a-z]{{0,5}}", key):
            return letter
    return None


def trait_named(name: str) -> str | None:
    """Return the trait of a column named like "I/E", "E vs. I" or "introverted"."""
    name = name if " " in name else name.rpartition(".")[2]
    pair, letter = sorted(plain(name).replace("vs", "").upper()), letter_named(name)
    return next((t for t in TRAITS if sorted(t) == pair or (letter and letter in t)), None)


def is_known(name: str) -> bool:
    if not 1 < len(name := name.strip()) < 30 or name[-1] in ".!":
        return False
    is_trait = len(plain(name)) > 1 and trait_named(name) is not None
    return is_trait or is_among(name, POSTS, TYPE, AUTHOR, ROW_ID)
