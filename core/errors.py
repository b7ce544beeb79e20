"""The error that stands for a mistake the user can mend."""

import difflib
from collections.abc import Iterable


class PairsmithError(Exception):
    """Its message names the file, row or value at fault, and the fix."""


class DryRun(PairsmithError):
    """Ends a run that was only to be estimated. Its message is the estimate."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> PairsmithError:
    """The error for a misspelled name, with the nearest real one."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return PairsmithError(f"There is no {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")
