"""The settings of audit, compare and evaluate."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import PairsmithError, unknown_name
from ..core.settings import Settings, Source, setting

SETS = {
    "new": "pairs only in the new release",
    "lost": "pairs only in the old release",
    "kept": "pairs in both releases",
    "A": "old sources",
    "B": "new sources",
    "C": "A without B",
    "D": "the new source corpus",
    "E": "old targets of C ∩ D",
    "F": "the new target corpus",
    "G": "E ∩ F: could have been found again",
}
EXPORT_FORMATS = {
    ".parquet": "FORMAT parquet",
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
    ".jsonl": "FORMAT json",
}
_DATASET = "a folder, a file or a Hub dataset"


@dataclass(frozen=True)
class Columns(Settings):
    """Needed only where the columns have unusual names. A number gives a column's position."""

    config: str | None = setting(None, help="read only this config")
    anchor: str | None = setting(None, help="the column of first texts, by name or number")
    positive: str | None = setting(None, help="the column of second texts")
    negative: tuple[str, ...] = setting((), help="the columns of negatives")
    label: str | None = setting(None, help="the column of labels or scores")


@dataclass(frozen=True)
class Prompted(Columns):
    query_prompt: str | None = setting(None, help="prefix of anchors (default: the model's own)")
    document_prompt: str | None = setting(None, help="prefix of the other texts")
    max_length: int | None = setting(None, help="cut texts to this many tokens", minimum=4)


@dataclass(frozen=True)
class Auditing(Prompted):
    dataset: Source = setting(help=_DATASET, place="source", positional=True)
    model: str | None = setting(
        None, help="an encoder or cross-encoder that looks for false negatives", place="model"
    )
    against: tuple[Source, ...] = setting(
        (), help="a benchmark that the dataset must not overlap; may be repeated", place="source"
    )
    near_duplicates: bool = setting(True, help="look for near-duplicates between splits")
    examples: int = setting(3, help="example rows for each finding", minimum=0)


@dataclass(frozen=True)
class Comparing(Columns):
    old: Source = setting(help=f"the old release: {_DATASET}", place="source", positional=True)
    new: Source = setting(help="the new release", place="source", positional=True)
    corpus: Mapping[str, Source] | None = setting(
        None,
        help="a new monolingual corpus, named by language code, or `source` or `target`",
        place="source",
    )
    export: Mapping[str, str] | None = setting(
        None, help=f"write sets to files, as in G=again.tsv; the sets are {', '.join(SETS)}"
    )
    union: Source | None = setting(
        None, help="write the deduplicated union as a dataset in this folder", place="source"
    )
    license: str | None = setting(None, help="licence id for the union's card")

    def check(self) -> None:
        for name, file in (self.export or {}).items():
            if name not in SETS:
                raise unknown_name("set", name, SETS)
            if name in "DEFG" and not self.corpus:
                raise PairsmithError(f"The set {name} needs the new corpora. Give --corpus.")
            if (path := Path(file).expanduser()).suffix not in EXPORT_FORMATS:
                raise PairsmithError(f"--export {file}: end it in {', '.join(EXPORT_FORMATS)}.")
            if path.exists() or list((self.export or {}).values()).count(file) > 1:
                raise PairsmithError(f"--export would overwrite {file}. Give a new name.")


@dataclass(frozen=True)
class Evaluating(Prompted):
    dataset: Source = setting(help=_DATASET, place="source", positional=True)
    model: str = setting(help="an encoder or cross-encoder", place="model")
    split: str | None = setting(None, help="the split to score (default: test, else validation)")
    limit: int | None = setting(None, help="score only a sample of this many rows", minimum=1)
    tuning_rows: int = setting(5000, help="most rows on which to choose a threshold", minimum=1)
    seed: int = setting(42, help="seed of samples and random baselines")
