"""What a card may say about the texts' licence and authors."""

from collections.abc import Collection
from typing import NamedTuple

from .document import Origin


class Credit(NamedTuple):
    license: str | None
    credit: str
    languages: tuple[str, ...]


def credit(origins: Collection[Origin]) -> Credit:
    """Wikipedia is credited if any text is from there, and sets the licence if all are."""
    languages = tuple(sorted({origin.language for origin in origins} - {""}))
    if not any(origin.wikipedia for origin in origins):
        return Credit(None, "", languages)
    whole = all(origin.wikipedia for origin in origins)
    return Credit(
        "cc-by-sa-4.0" if whole else None,
        f"{'The' if whole else 'Some of the'} texts were written by Wikipedia's contributors and "
        "are used under CC BY-SA 4.0, the Creative Commons Attribution-ShareAlike licence. Markup "
        "was removed from them. Whoever shares them must credit Wikipedia and keep that licence.",
        languages,
    )
