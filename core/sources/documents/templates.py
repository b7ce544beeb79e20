"""The words that MediaWiki's common inline templates stand for. Any other template is removed."""

import re

FORMULA = "\x00"
"""Stands where a formula was that has no plain-text form."""
_ARGUMENT = re.compile(r"\|((?:\[\[[^\[\]]*+\]\]|[^|])*+)")
_SHOWS_FIRST = {
    *("nowrap", "nobr", "small", "big", "smaller", "em", "strong", "mvar", "math", "var"),
    *("abbr", "sic", "sup", "sub", "code", "flag", "ill", "nihongo", "keypress", "angbr", "sc"),
    *("smallcaps", "script/hebrew", "date", "unité", "nombre", "not a typo"),
}
_SHOWS_LAST = frozenset({"lang", "transl", "transliteration", "langx", "langue", "rtl-lang"})
_SYMBOLS = {
    "nbsp": " ",
    "spaces": " ",
    "thinsp": " ",
    "ndash": "–",
    "mdash": "—",
    "snd": " – ",
    "spnd": " – ",
    "spaced ndash": " – ",
    "'": "&#39;",
    "'s": "&#39;s",
    "=": "=",
    "pi": "π",
}
_RANGES = {"-": "–", "–": "–", "to": " to ", "and": " and ", "or": " or ", "by": " by ", "x": " × "}
_UNITS = {"C": "°C", "F": "°F", "km2": "km²", "m2": "m²", "m3": "m³", "sqmi": "sq mi"}
_MEASURES = frozenset({"convert", "cvt"})
_PREFIXES = {"as of": "As of ", "circa": "c. ", "c.": "c. ", "us$": "US$"}
_TAKES_ARGUMENTS = _SHOWS_FIRST | _SHOWS_LAST | _MEASURES | {*_PREFIXES, "frac", "val", "chem"}


def expand(template: str) -> str:
    """The text for what stood between `{{` and `}}`."""
    name = template.partition("|")[0].strip().lower()
    if name.startswith("formatnum:"):
        return name.removeprefix("formatnum:")
    if name.startswith("lang-"):
        name = "nowrap"
    if name not in _TAKES_ARGUMENTS:
        return _SYMBOLS.get(name, "")
    given: list[str] = [
        argument.strip().removeprefix("1=") for argument in _ARGUMENT.findall(template)
    ]
    arguments = [argument for argument in given if not re.match(r"[\w -]++=", argument)] or [""]
    if name in _MEASURES:
        return _measure(arguments)
    if name in _PREFIXES:
        return (_PREFIXES[name].lower() if "lc=y" in given else _PREFIXES[name]) + arguments[0]
    if name == "frac":
        *whole, numerator, denominator = arguments if arguments[1:] else ["1", *arguments]
        return " ".join([*whole, f"{numerator}/{denominator}"])
    if name == "chem":
        return "".join(arguments)
    if name == "val":
        return FORMULA if any(argument.startswith("e=") for argument in given) else arguments[0]
    return arguments[-1 if name in _SHOWS_LAST else 0]


def _measure(arguments: list[str]) -> str:
    """`{{convert|5|to|7|km|mi}}` reads `5 to 7 km`: the value as given, without its conversion."""
    value, *rest = arguments
    if len(rest) > 2 and rest[0] in _RANGES:
        value, rest = value + _RANGES[rest[0]] + rest[1], rest[2:]
    return f"{value} {_UNITS.get(rest[0], rest[0])}" if rest else value
