"""The types' names as people write them outside the Latin alphabet."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from mbtikit._core.ragged import bytes_of, from_bytes
from mbtikit.text._masking.spans import NO_SPANS, containing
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
# Syllables joined to a Korean name go too, because the particle depends on the name's last sound.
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
# They count as Latin beside Latin letters, or if a whole word is made of them: not in "ΚΕΝΤΡΟ".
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
    if not len(rows := np.flatnonzero(~np.asarray(pc.string_is_ascii(posts)))):
        return NO_SPANS
    rows = rows[containing(posts.take(rows), _ANY_OF_THEM)]
    suspects = posts.take(rows)
    # Cut those posts into words, but leave whole the ones in which a name may hold spaces.
    utf8, bounds = bytes_of(suspects)
    is_cut = (utf8 == ord(" ")) & np.repeat(~containing(suspects, _MAY_SPAN_WORDS), np.diff(bounds))
    is_cut[bounds[:-1]] = True
    cuts = np.append(np.flatnonzero(is_cut), len(utf8))
    found = np.flatnonzero(containing(from_bytes(utf8, cuts), _ANY_OF_THEM))
    owners = bounds.searchsorted(cuts[found], "right") - 1
    return cuts[[found, found + 1]] - bounds[owners] + bytes_of(posts)[1][rows[owners]]


def without_foreign_names(text: str) -> str:
    if not _FOREIGN_LETTER.search(text):
        return text
    if _LOOKS_LIKE_A_CODE.search(text):
        latin = _POSING_AS_LATIN.sub(lambda match: match[0].translate(_TO_LATIN), text)
        text = blanked(text, code_spans(latin))
    return _NAME.sub(" ", text, concurrent=False)
