"""Which script and language a text is in. Scripts come from CLDR, and languages from CLD2."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from .errors import PairsmithError

_CODE = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{2,4}){0,2}", re.ASCII | re.IGNORECASE)
_SCRIPTS_OF = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}
# Names and terms are often left in Latin letters, and can outnumber the rest.
_LEAST_IN_SCRIPT = 0.25
# A shorter text gets the benefit of the doubt: alone, CLD2 takes short Marathi for Hindi.
_TELLING_LENGTH = 50
_WRITTEN_ALIKE = ({"id", "ms"}, {"bs", "hr", "sr"}, {"nb", "nn", "no"})
# CLD2 refuses a text that holds a control character or a noncharacter.
_UNREADABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
    + "]"
)


@dataclass(frozen=True)
class Language:
    code: str
    """As in `hi`, whether it was given as `hi`, `hin` or `hin_Deva`."""
    script: str
    """As in `Deva`."""

    @property
    def detectable(self) -> bool:
        return self.code in _detectable()

    def has_script_of(self, text: str) -> bool:
        """Whether a fair part of the text's letters are in this language's script."""
        own, other = _letter_counters(self.script)
        ours = own(text)
        return ours > 0 and ours >= _LEAST_IN_SCRIPT * (ours + other(text))

    def rival_in(self, text: str) -> str | None:
        """The other language that the text is surely in, if it is.

        A language that CLD2 does not know has no rivals, as it would be taken for a relative.
        """
        if not self.detectable:
            return None
        hint = _detectable()[self.code] if len(text) < _TELLING_LENGTH else None
        found = identify(text, hint)
        return found if found and not self.is_called(found) else None

    def is_called(self, code: str) -> bool:
        """Whether the code names this language, or one that is written nearly alike."""
        return code == self.code or any({code, self.code} <= alike for alike in _WRITTEN_ALIKE)


def language(code: str) -> Language:
    """The language of a code such as `hi`, `hin`, `hin_Deva` or `sr-Latn`."""
    import langcodes

    if not _CODE.fullmatch(code) or not langcodes.tag_is_valid(code):
        raise PairsmithError(
            f"{code!r} is not a language code. Use an ISO 639 code such as en, hi or chv, with "
            "the script where it is not the usual one, as in sr-Latn."
        )
    tag = langcodes.Language.get(code).prefer_macrolanguage()
    return Language(tag.language or "und", tag.maximize().script or "Latn")


def identify(text: str, hint: str | None = None) -> str | None:
    """The code of the text's language, or None where the text is too short or mixed to tell."""
    import pycld2

    reliable, _, found = pycld2.detect(
        _UNREADABLE.sub(" ", text), isPlainText=True, hintLanguage=hint
    )
    return _standard(found[0][1]) if reliable and found[0][1] not in ("un", "xxx") else None


@cache
def _standard(cld2_code: str) -> str | None:
    import langcodes

    code = cld2_code.split("-")[0]
    return language(code).code if langcodes.tag_is_valid(code) else None


@cache
def _detectable() -> dict[str | None, str]:
    """CLD2's own code for each language that it can detect."""
    import pycld2

    names = set(pycld2.DETECTED_LANGUAGES)
    return {_standard(code): code for name, code in reversed(pycld2.LANGUAGES) if name in names}


@cache
def _letter_counters(script: str) -> tuple[Callable[[str], int], Callable[[str], int]]:
    """Count a text's letters and vowel signs in the script, and its letters in any other."""
    import regex

    own = "".join(rf"\p{{scx={name}}}" for name in _SCRIPTS_OF.get(script, script).split())
    try:
        ours = regex.compile(rf"[[\p{{L}}\p{{M}}]&&[{own}]]+", regex.V1)
    except regex.error:
        raise PairsmithError(f"Unicode has no script {script!r}. Use one such as Latn.") from None
    others = regex.compile(rf"[\p{{L}}--[{own}]]+", regex.V1)
    return (
        lambda text: sum(map(len, ours.findall(text))),
        lambda text: sum(map(len, others.findall(text))),
    )
