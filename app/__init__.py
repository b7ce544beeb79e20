"""Build, check and publish pair and triplet datasets. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .builders.bitext import Bitext as Bitext
    from .builders.paraphrases import Paraphrases as Paraphrases
    from .builders.relevance import Relevance as Relevance
    from .builders.sections import Sections as Sections
    from .builders.triplets import Triplets as Triplets
    from .building import build as build
    from .building import card as card
    from .checking import audit as audit
    from .checking import compare as compare
    from .checking import evaluate as evaluate
    from .core.dataset.manifest import Manifest as Manifest
    from .core.errors import PairsmithError as PairsmithError
    from .optimizing import Optimization as Optimization
    from .optimizing import optimize as optimize
    from .publishing import upload as upload

# Names are imported on first use, so that the command starts at once.
_HOMES = {
    "Bitext": "builders.bitext",
    "Manifest": "core.dataset.manifest",
    "Optimization": "optimizing",
    "PairsmithError": "core.errors",
    "Paraphrases": "builders.paraphrases",
    "Relevance": "builders.relevance",
    "Sections": "builders.sections",
    "Triplets": "builders.triplets",
    "audit": "checking",
    "build": "building",
    "card": "building",
    "compare": "checking",
    "evaluate": "checking",
    "optimize": "optimizing",
    "upload": "publishing",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
