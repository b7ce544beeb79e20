"""The numbers in a text, whatever script its digits are in."""

import re
import unicodedata

_DIGIT = re.compile(r"\d")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_ARABIC_MARKS = str.maketrans("٫٬", ".,")
# Western or Indian groups, then a fraction. A mark before exactly three digits reads as grouping:
# the two sides of a pair may differ on whether it is "1,500" or "1.500".
_NUMBER = re.compile(
    r"(?P<whole>[1-9][0-9]{0,2}(?:(?:,[0-9]{2})+,[0-9]{3}|(?:[,.'\u00a0\u202f][0-9]{3})+"
    r"|(?: [0-9]{3})*(?: 000))(?![0-9])|[0-9]+)(?:[.,](?P<fraction>[0-9]+))?"
)
_NOT_DIGIT = re.compile(r"[^0-9]")
_TIME = re.compile(r"\d:\d\d")
_SCALE_WORD = re.compile(
    r"[mb]illi|trilli|mill[oó]n|mili[oaó]|milh|thousand|lakh|crore|[0-9] ?(?:bn|mn?|k)\b"
    r"|милли|млн|млрд|тыс|लाख|करोड|[万萬亿億만억]",
    re.IGNORECASE,
)


def numbers(text: str) -> frozenset[str]:
    """Each number written in digits, in one spelling: "१,५००.५०" gives "1500.5"."""
    return frozenset(map(_spelling, _NUMBER.finditer(_plain_digits(text))))


def numbers_disagree(first: str, second: str) -> bool:
    """Whether each text has a number that the other lacks, however it is written there.

    A number on one side only is no disagreement, since the other may spell it out.
    """
    if not (_DIGIT.search(first) and _DIGIT.search(second)):
        return False
    return bool(_unmatched(first, second)) and bool(_unmatched(second, first))


def _unmatched(text: str, other: str) -> set[str]:
    theirs = numbers(other)
    missing = set(numbers(text) - theirs)
    if missing and (_TIME.search(text) or _TIME.search(other)):  # 11:35 pm is 23.35
        pieces = {run.lstrip("0") or "0" for run in re.findall("[0-9]+", _plain_digits(other))}
        pieces |= {str((int(hour) + 12) % 24) for hour in pieces if len(hour) <= 2}
        missing = {number for number in missing if not pieces.issuperset(number.split("."))}
    if _SCALE_WORD.search(text) or _SCALE_WORD.search(other):  # 2.5 million is 25 lakh
        significant = set(map(_significant, theirs))
        missing = {number for number in missing if _significant(number) not in significant}
    return missing


def _spelling(number: re.Match[str]) -> str:
    whole = _NOT_DIGIT.sub("", number["whole"]).lstrip("0") or "0"
    return f"{whole}.{number['fraction'] or ''}".rstrip("0").rstrip(".")


def _significant(number: str) -> str:
    return number.replace(".", "").strip("0")


def _plain_digits(text: str) -> str:
    if text.isascii():
        return text
    return _OTHER_DIGIT.sub(
        lambda match: str(unicodedata.decimal(match[0])), text.translate(_ARABIC_MARKS)
    )
