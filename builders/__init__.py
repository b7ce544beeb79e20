"""One short script per kind of dataset. `relevance.py` holds the class `Relevance`, and so on."""

import importlib
from typing import TYPE_CHECKING

from ..core.errors import unknown_name

if TYPE_CHECKING:
    from .builder import Builder

SUMMARIES = {
    "relevance": "labelled (query, document) pairs from a BEIR collection",
    "triplets": "hard negatives for your pairs",
    "sections": "paragraph pairs labelled by whether they share a section",
    "paraphrases": "scored paraphrases written by a language model",
    "bitext": "parallel sentences mined from monolingual text",
}


def builder_class(name: str) -> type[Builder]:
    if name not in SUMMARIES:
        raise unknown_name("builder", name, SUMMARIES)
    found: type[Builder] = getattr(importlib.import_module(f".{name}", __name__), name.title())
    return found
