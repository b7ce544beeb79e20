"""How an embedded model is steered for each kind, and for each retry."""

import math
from collections.abc import Sequence

from ...core.models.steering import Steering
from . import wording
from .kinds import Kind
from .references import Reference
from .rules import Fault

_TOO_CLOSE = (Fault.COPY, Fault.SIBLING)
_HARDER, _FOREIGN_PENALTY, _ANCHOR_STEP = 1.5, 3.0, 0.5
_WHOLE = 0.7
"""The share of the reference's length from which a reply may have said everything."""
_SWAPPED = 0.11
"""The share of words to replace, for a text that is just not a near-copy."""
_CYCLE = 6
_MUST = 30.0


def steering_for(
    kind: Kind,
    reference: Reference,
    earlier: Sequence[tuple[str, Fault | None]],
    siblings: Sequence[str],
) -> Steering | None:
    """Push harder after a copy. After a reply that strayed, keep closer and avoid its words."""
    text, context = reference.text, reference.neighbour if kind.reads_context else ""
    if kind.contradicts:  # left to itself, a small model corrects the text and changes no fact
        facts = wording.facts(text)
        if not facts:
            return None
        return Steering(text, avoided=(((facts[len(earlier) % len(facts)],), _MUST),), swaps=1)
    strayed = [reply for reply, fault in earlier if fault not in _TOO_CLOSE]
    names = wording.referents(text, reference.passage) if kind.name_penalty else []
    replaceable = wording.replaceable(text)
    swaps = math.ceil(_SWAPPED * len(wording.words(text)))
    # With no name to replace, swapping would give synonyms again, so it comes second.
    turn = (len(earlier) + bool(kind.name_penalty and not names)) % _CYCLE
    swapping = turn in kind.swapping and len(replaceable) + len(names) >= swaps
    copies = len(earlier) - len(strayed)
    force = round(_HARDER ** min(copies, 3 if swapping else 1 if kind.swapping else 2), 2)
    # A small model drifts into retelling the context, and forgets the reference.
    others = [context, *(siblings if any(f == Fault.SIBLING for _, f in earlier) else ())]
    if swapping and strayed:
        # Most of the last reply's swaps were sound, so each half of them is left out in turn.
        swapped = [w for w in replaceable if w not in wording.words(strayed[-1])]
        spared = swapped[len(strayed) % 2 :: 2][: len(replaceable) + len(names) - swaps]
        replaceable = tuple(word for word in replaceable if word not in spared)
        others += strayed[:-1]
    else:
        others += strayed
    foreign = [*wording.replaceable(" ".join(others)), *wording.capitalised(context)[0]]
    foreign += [reply.split()[0] for reply, fault in earlier if fault == Fault.NEW_NAME]
    return Steering(
        text,
        context=context,
        run=kind.run,
        run_penalty=kind.run_penalty * force,
        avoided=(
            (tuple(word for word in foreign if word not in text), _FOREIGN_PENALTY),
            (replaceable, kind.word_penalty * force),
            (
                tuple(name if swapping else name.split()[0] for name in names),
                kind.name_penalty * force * (1 + swapping),
            ),
        ),
        opening_penalty=kind.opening_penalty * force,
        anchor=kind.anchor
        + _ANCHOR_STEP * min(len(strayed), 3)
        + (kind.keeps_names and not swapping),
        swaps=swaps if swapping else 0,
        least_words=int(_WHOLE * len(text.split())),
    )
