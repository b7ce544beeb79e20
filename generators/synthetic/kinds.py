"""The kinds of text that are written from a reference."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """The penalties steer an embedded model; see `Steering`."""

    name: str
    meaning: str
    reads_context: bool = False
    keeps_names: bool = False
    contradicts: bool = False
    run: int = 4
    run_penalty: float = 1.5
    word_penalty: float = 0.0
    name_penalty: float = 0.0
    opening_penalty: float = 0.0
    anchor: float = 0.0
    swapping: tuple[int, ...] = ()
    """Which of each six attempts copy the reference and replace its words one by one."""


VARIANTS = (
    Kind(
        "synonym",
        "the reference with words swapped for synonyms",
        keeps_names=True,
        word_penalty=3.0,
        swapping=(0, 1, 3, 5),
    ),
    Kind(
        "paraphrase",
        "the same idea in a new structure",
        run_penalty=3.0,
        opening_penalty=6.0,
        anchor=1.0,
    ),
    Kind(
        "conceptual_overlap",
        "a related concept put differently, with the core meaning kept",
        run=3,
        run_penalty=2.0,
        word_penalty=2.0,
        opening_penalty=2.0,
        anchor=1.0,
        swapping=(3, 5),
    ),
    Kind(
        "contextual_meaning",
        "reworded so that the meaning comes from the context, with the intent kept",
        reads_context=True,
        run_penalty=2.0,
        word_penalty=3.0,
        name_penalty=6.0,
        anchor=1.0,
        swapping=(0, 2, 4),
    ),
)
GENERATED_NEGATIVE = Kind(
    "generated_negative",
    "the reference with one fact changed, verified as contradicting it",
    contradicts=True,
)
QUERY = Kind("query", "a question that the passage answers")
BUILT_IN = {kind.name: kind for kind in (*VARIANTS, GENERATED_NEGATIVE, QUERY)}
