"""What can be told of a text from its words: overlap, quantities, negation and names.

The word lists are English. In other languages only digits and capitals are read.
"""

import itertools
import re
from collections import Counter
from difflib import SequenceMatcher
from functools import lru_cache

import regex

from ...core.numbers import numbers

NEAR_COPY = 0.9

# Scripts that are written without spaces are compared by character.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"{_UNSPACED}|[\w--{_UNSPACED}]+", regex.V1)
_OPENS = re.compile(r"(?:\A|[.!?:\"“])\W*\Z")
_MONTHS = "January February March April May June July August September October November December"
_NAME = regex.compile(r"(?<![\w-])\p{Lu}[\w-]*(?: (?:of the |of |de |van |von )?\p{Lu}[\w-]*)*")
# Dates, and adjectives such as "Swedish".
_NO_REFERENT = re.compile(rf"{'|'.join(_MONTHS.split())}|\w+(?:an|ese|ish|ench|utch|iss|ic)|\w")
_NEGATION = re.compile(
    r"\b(?:not(?! only)|no(?!\. ?\d)|never|none|neither|nor|cannot|nobody|nothing|nowhere)\b"
    r"|\bwithout\b|n['’]t\b",
    re.IGNORECASE,
)
_CARDINALS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
    ninety"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_VALUES = [*range(1, 21), *range(30, 100, 10)]
_SPELLED = {
    **dict(zip(_CARDINALS.split(), map(str, _VALUES), strict=True)),
    **dict(zip(_ORDINALS.split(), map(str, _VALUES), strict=False)),
    **{
        word: word
        for word in ("hundred", "thousand", "million", "billion", "trillion", "lakh", "crore")
    },
    "twice": "2",
    "both": "2",
    "pair": "2",
    "once": "1",
    "single": "1",
}
# These are often no count at all, so they may come and go.
_LOOSE = {"one", "first", "second", "both", "pair", "once", "single"}
_SCALES = (
    "minute hour day week month year decade century,centuries millennium,millennia",
    "mm,millimetre,millimeter cm,centimetre,centimeter m,metre,meter km,kilometre,kilometer "
    "inch,inches ft,foot,feet yard mi,mile acre ha,hectare",
    "gram kg,kilogram ton,tonne lb,pound ounce",
    "north,northern south,southern east,eastern west,western northeast,northeastern "
    "northwest,northwestern southeast,southeastern southwest,southwestern",
    "father mother son daughter brother sister husband wife uncle aunt nephew niece",
    "he,his,him she,her",
    "before,prior,until after,following",
    "gold silver bronze",
    "district province county region state",
    "village town city",
    "man,men,male woman,women,female",
    "early late",
    "former latter",
    "upper lower",
    "film,movie album book song",
)
_MEMBERS = [
    {
        form: group
        for group in scale.split()
        for word in group.split(",")
        for form in (word, f"{word}s")
    }
    for scale in _SCALES
]
_FUNCTION_WORDS = """about above after against along also although among around because been
    before being below between both does during each either from have into more most only other
    over since some such than that their them then there these they this those through under until
    were what when where which while whose will with within would born died
    the and for was are has had its but who all any can may one out off per via
    in on at by as of to a an it he she
    his her another several many both despite following however although today later"""
_PLAIN = frozenset(_FUNCTION_WORDS.split())


@lru_cache(4096)
def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


def overlap(first: str, second: str) -> float:
    """difflib's ratio, over words."""
    return SequenceMatcher(None, words(first), words(second), autojunk=False).ratio()


def edit_pattern(source: str, text: str) -> tuple[float, float, float]:
    """The overlap, and the shares of the text's words that are new and that have moved."""
    theirs, ours = words(source), words(text)
    matcher = SequenceMatcher(None, theirs, ours, autojunk=False)
    in_order = sum(block.size for block in matcher.get_matching_blocks())
    kept = (Counter(theirs) & Counter(ours)).total()
    return matcher.ratio(), 1 - kept / len(ours), (kept - in_order) / len(ours)


def is_near_copy(first: str, second: str) -> bool:
    """Whether the ratio is too high either way round, with punctuation left on or taken off."""
    for split in (words, lambda text: text.casefold().split()):
        one, other = split(first), split(second)
        matcher = SequenceMatcher(None, one, other, autojunk=False)
        if matcher.quick_ratio() > NEAR_COPY:
            reverse = SequenceMatcher(None, other, one, autojunk=False)
            if max(matcher.ratio(), reverse.ratio()) > NEAR_COPY:
                return True
    return False


def same_numbers(first: str, second: str) -> bool:
    """Whether each has all of the other's numbers, in digits or in words."""
    (firm, loose), (other_firm, other_loose) = _quantities(first), _quantities(second)
    return firm <= other_firm | other_loose and other_firm <= firm | loose


def repeats_itself(text: str, source: str) -> bool:
    """Whether a number, a doubled word or a run of three words comes more often than it should."""
    ours, theirs = words(text), words(source)
    return any(mine > given for mine, given in zip(_repeats(ours), _repeats(theirs), strict=True))


def _repeats(sequence: tuple[str, ...]) -> tuple[int, int, int]:
    digits = [word for word in sequence if word.isdigit()]
    runs = list(zip(sequence, sequence[1:], sequence[2:], strict=False))
    doubled = sum(first == second for first, second in itertools.pairwise(sequence))
    return len(digits) - len(set(digits)), doubled, (len(runs) - len(set(runs))) // 2


def swaps_a_term(first: str, second: str) -> bool:
    """Whether a word gave way to another of its scale, as "decades" to "centuries"."""
    for members in _MEMBERS:
        ours, theirs = (
            {members[w] for w in words(text) if w in members} for text in (first, second)
        )
        if ours - theirs and theirs - ours:
            return True
    return False


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def capitalised(text: str) -> tuple[list[str], list[str]]:
    """The capitalised words inside sentences, which are names, and those that open sentences."""
    names: list[str] = []
    openers: list[str] = []
    for match in _WORD.finditer(text):
        if match[0][0].isupper():
            opens = _OPENS.search(text[max(0, match.start() - 8) : match.start()])
            (openers if opens else names).append(match[0])
    return names, openers


def referents(text: str, passage: str) -> list[str]:
    """The whole names in a text that a pronoun or a role might stand for."""
    inside = set(capitalised(passage)[0])
    found = []
    for match in _NAME.finditer(text):
        parts = match[0].split()
        if _OPENS.search(text[: match.start()]) and parts[0].lower() in _PLAIN:
            del parts[0]
        elif _OPENS.search(text[: match.start()]) and len(parts) == 1 and parts[0] not in inside:
            continue
        while parts and parts[0].islower():
            del parts[0]
        if parts and not _NO_REFERENT.fullmatch(name := " ".join(parts)):
            found.append(name)
    return found


def facts(text: str) -> list[str]:
    """The words that a contradiction might change, the surest first."""
    found = list(dict.fromkeys(_WORD.findall(text)))
    terms = [word for word in found if word in _SPELLED or any(word in each for each in _MEMBERS)]
    long_terms = [word for word in terms if len(word) > 3 and word not in _LOOSE]
    return [*long_terms, *filter(str.isdigit, reversed(found)), *reversed(replaceable(text))]


def replaceable(text: str) -> tuple[str, ...]:
    """The words that a rewrite might swap without touching a fact."""
    return tuple(
        word
        for word in dict.fromkeys(_WORD.findall(text))
        if len(word) > 2
        and word.isalpha()
        and word.islower()
        and word not in _PLAIN
        and word not in _SPELLED
        and not any(word in members for members in _MEMBERS)
        and not is_negated(word)
    )


def _quantities(text: str) -> tuple[set[str], set[str]]:
    spelled = [word for word in words(text) if word in _SPELLED]
    firm = {*numbers(text), *(_SPELLED[word] for word in spelled if word not in _LOOSE)}
    return firm, {_SPELLED[word] for word in spelled}
