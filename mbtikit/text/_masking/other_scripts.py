"""The types' names as people write them outside the Latin alphabet."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from mbtikit._core.ragged import bytes_of, from_bytes
from mbtikit.text._masking.spans import NO_SPANS, posts_with, whole_posts
from mbtikit.text._masking.type_words import SLOTS, blanked, code_spans

# Koreans read a code as a word: INFJ is 인프제, and ISTP is 잇팁. Some endings hold a particle.
_HANGUL = (
    "[인잉임엔엥앤앵잇읻엣엗앳씹십짭]"
    "(?:[프푸퓨뿌쁘쀼티띠]{1,2}[피-핗삐-삫퓌제-젷재쟤줴쩨JPjp]|프?[팁팊띱픕픞뿝])"
)
_SPACED_HANGUL = "[잇엣] 팁"
# Ordinary words that end so: a design tip, a gaming tip, a personal project and the like.
_NOT_ORDINARY = (
    "(?<!(?:디자인|온라인|로그인|스페인|스킨십|리더십|[개확할코메]인|[게모]임)팁|프[필젝])"
)
_CYRILLIC = "[ИиІіЭэЕе][НнСс][ТтФф](?:[ПпЖжЙйJjPp]|[Дд][Жж])"
# The English letters' names, a slot at a time: Korean, Japanese, Russian, Arabic and Persian,
# Thai and Hindi.
_LETTER_NAMES = [
    "아이|이 엔|에스 에프|티 피|제이",
    "アイ|イー エヌ|エス エフ|ティー? ピー|ジェ[イー]",
    "[Аа]й|[Ии] эн|эс эф|ти пи|джей",
    "[آاأإ][يی] [اإ]ن|[اإ]س [اإ]ف|ت[يی] [بپ][يی]|ج[يی]",
    "ไอ|อี เอ็น|เอส เอฟ|ที พี|เจ",
    "आई|ई एन|एस एफ़?|टी पी|जे",
]
_SPELT_OUT = "|".join(
    "[ ・-]?".join(f"(?:{names})" for names in script.split()) for script in _LETTER_NAMES
)
_OWN_LETTER = "[Ͱ-ӿ]"  # Greek or Cyrillic
_FOREIGN_LETTER = re.compile("[Ͱ-\u0e7fァ-ヺ가-힣]")  # Greek to Thai, katakana and Hangul
# Those letters start with a byte in this range; but one byte in it starts only signs and symbols.
_FIRST_GREEK_BYTE, _LAST_HANGUL_BYTE, _SYMBOLS_BYTE = 0xCD, 0xED, 0xE2
_BYTES_WORTH_COMPILING_FOR = 8000
# What is joined to a Korean name goes too: its particles differ with the name's last sound.
_NAME = regex.compile(
    f"(?:(?:{_HANGUL}|{_SPACED_HANGUL}){_NOT_ORDINARY}"
    f"|(?<!{_OWN_LETTER})(?:{_CYRILLIC}{_OWN_LETTER}*|{_SPELT_OUT}))[가-힣]*"
)

# Cyrillic and Greek letters that look like a code's.
_LOOKALIKES = {
    "e": "ЕеΕε",
    "i": "ІіӀΙι",
    "s": "Ѕѕ",
    "n": "Νη",
    "t": "ТтΤτ",
    "f": "ҒғϜϝ",
    "j": "ЈјͿϳ",
    "p": "РрΡρ",
    "x": "ХхΧχ",
}
_TO_LATIN = {
    ord(twin): latin.upper() if twin.isupper() else latin
    for latin, twins in _LOOKALIKES.items()
    for twin in twins
}
_TWIN = f"[{''.join(_LOOKALIKES.values())}]"
# They stand for Latin letters beside Latin ones, or as a whole word; not in "ΚΕΝΤΡΟ".
_POSING_AS_LATIN = re.compile(
    f"(?<=[A-Za-z]){_TWIN}+|(?<!{_TWIN}){_TWIN}++(?=[A-Za-z])"
    f"|(?<!{_OWN_LETTER}){_TWIN}++(?!{_OWN_LETTER})"
)
_LOOKS_LIKE_A_CODE = re.compile(
    "[ ./_-]?".join(
        f"[{''.join(each + each.upper() + _LOOKALIKES[each] for each in f'{slot}x')}*]"
        for slot in SLOTS
    )
)
_MAY_SPAN_WORDS = f"{_SPACED_HANGUL}|{_SPELT_OUT}|{_LOOKS_LIKE_A_CODE.pattern}"
_ANY_OF_THEM = f"{_HANGUL}|{_CYRILLIC}|{_MAY_SPAN_WORDS}"
# "An I person" in Chinese, and introvert and extravert in Russian, Korean, Chinese and Japanese.
FOREIGN_JARGON = re.compile(
    f"(?i)(?<![a-z])[{''.join(SLOTS)}]人|(?:интро|экстр[ао]|амби)вер[тс]{_OWN_LETTER}*"
    "|[내외]향[가-힣]*|[内內外]向"
)


def foreign_suspects(posts: pa.Array) -> np.ndarray:
    """Return the spans of the posts or words that are worth giving to `without_foreign_names`."""
    utf8, offsets = bytes_of(posts)
    if utf8.max(initial=0) < _FIRST_GREEK_BYTE:
        return NO_SPANS
    is_foreign = (utf8 >= _FIRST_GREEK_BYTE) & (utf8 <= _LAST_HANGUL_BYTE) & (utf8 != _SYMBOLS_BYTE)
    rows, sizes = posts_with(is_foreign, offsets), np.diff(offsets)
    # Arrow's regexes are several times as fast as Python's, but are compiled at every call.
    if sizes[rows].sum() > _BYTES_WORTH_COMPILING_FOR:
        rows = rows[_contain(posts.take(rows), _ANY_OF_THEM)]
    if sizes[rows].sum() <= _BYTES_WORTH_COMPILING_FOR:
        return whole_posts(posts, rows)
    places, spans = _suspect_words(posts.take(rows))
    return spans + offsets[rows[places]]


def _suspect_words(posts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return each suspect's post, and its span there. If a name may hold spaces, it spans all."""
    utf8, offsets = bytes_of(posts)
    is_cut = (utf8 == ord(" ")) & np.repeat(~_contain(posts, _MAY_SPAN_WORDS), np.diff(offsets))
    is_cut[offsets[:-1]] = True
    cuts = np.append(is_cut.nonzero()[0], len(utf8))
    found = _contain(from_bytes(utf8, cuts), _ANY_OF_THEM).nonzero()[0]
    places = offsets.searchsorted(cuts[found], "right") - 1
    return places, cuts[[found, found + 1]] - offsets[places]


def _contain(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def without_foreign_names(text: str) -> str:
    if not _FOREIGN_LETTER.search(text):
        return text
    if _LOOKS_LIKE_A_CODE.search(text):
        latin = _POSING_AS_LATIN.sub(lambda match: match[0].translate(_TO_LATIN), text)
        text = blanked(text, code_spans(latin))
    return _NAME.sub(" ", text, concurrent=False)
