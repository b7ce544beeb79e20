"""The deduplicated union of two releases, as rows for a dataset.

Rows of the new release keep their splits. An old row follows its texts into the split in which
the new release has them, so that the union leaks no more than the releases did.
"""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..core.dataset.config import Column, Config
from ..core.dataset.overlap import split_order
from ..core.errors import PairsmithError
from ..core.ledger import Stage
from ..core.sources.batch import Batch, name_key
from ..core.sources.pairs import LABELS
from ..core.splits import connected_groups
from .compare import Release
from .layout import Layout, is_score, spread
from .pairs import laid_out
from .settings import Columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DROPPED = -1
_MEANINGS = {
    "anchor": "the first text",
    "positive": "the second text",
    "negative": "a text that does not match the first",
    "label": "the new release's, where both have the pair",
}


@dataclass(frozen=True)
class Share:
    """What one release gives to the union."""

    release: Release
    destinations: NDArray[np.int16]
    """For each row, a position in `Union.splits`, or -1."""
    columns: list[str]
    """Its name for each of the union's columns."""


@dataclass(frozen=True)
class Union:
    config: Config
    splits: list[str]
    shares: list[Share]

    def tables(self, columns: Columns) -> Iterator[tuple[str, pa.Table]]:
        for share in self.shares:
            start = 0
            for batch in itertools.chain(*laid_out(share.release.splits, columns)[1].values()):
                table = _converted(spread(batch), share.columns, self.config.schema)
                destinations = share.destinations[start : start + len(batch)]
                start += len(batch)
                for number in np.unique(destinations[destinations != _DROPPED]):
                    yield self.splits[number], table.filter(destinations == number)


def plan_union(
    name: str,
    old: Release,
    new: Release,
    database: DuckDBPyConnection,
    columns: Columns,
    stage: Stage,
) -> Union:
    """Decide each row's fate, from the views that comparing this config left in `database`."""
    releases = {key: release for key, release in {"new": new, "old": old}.items() if release.layout}
    config, names = _common_columns(name, list(releases.values()), columns)
    splits = sorted({*new.splits, *old.splits}, key=split_order)
    database.register("splits", pa.table({"split": splits, "number": range(len(splits))}))
    shares = []
    for (key, release), own in zip(releases.items(), names, strict=True):
        rows = "new" if key == "new" else "old ANTI JOIN new USING (pair)"
        whole = database.execute(f"SELECT count(DISTINCT row) FROM {key}").fetchall()[0][0]
        database.execute(
            "CREATE OR REPLACE TEMP TABLE chosen AS SELECT arg_min(row, (-number, row)) AS row "
            f"FROM {rows} JOIN splits USING (split) GROUP BY content"
        )
        follows = key == "old" and "new" in releases and len(splits) > 1
        kept = database.execute(
            f"SELECT row, number{', s, t' if follows else ''} FROM {key} "
            "SEMI JOIN chosen USING (row) JOIN splits USING (split)"
        ).fetchnumpy()
        destinations = np.full(release.rows, _DROPPED, np.int16)
        destinations[kept["row"]] = kept["number"]
        distinct = int((destinations != _DROPPED).sum())
        if follows and distinct:
            # Labelled documents come from a corpus that all splits share.
            judged = release.layout and release.layout.directed and release.layout.label
            texts = np.stack([kept["s"], kept["s" if judged else "t"]])
            _follow_new(destinations, np.asarray(kept["row"]), texts, database)
        stage.see(release.rows)
        stage.drop("empty text", release.rows - whole)
        stage.drop("duplicate", whole - distinct)
        stage.drop("would join two splits", distinct - int((destinations != _DROPPED).sum()))
        shares.append(Share(release, destinations, own))
    return Union(config, splits, shares)


def _follow_new(
    destinations: NDArray[np.int16],
    rows: NDArray[np.int64],
    texts: NDArray[np.uint64],
    database: DuckDBPyConnection,
) -> None:
    """Move each chain of old pairs to the most held-out split that has one of its texts."""
    database.register("wanted", pa.table({"key": texts.ravel(), "place": np.arange(texts.size)}))
    found = database.execute(
        "SELECT place, max(number) AS number FROM wanted "
        "JOIN (SELECT unnest([s, t]) AS key, split FROM new) USING (key) "
        "JOIN splits USING (split) GROUP BY place"
    ).fetchnumpy()
    homes = np.full(texts.shape, _DROPPED, np.int16)
    homes.ravel()[found["place"]] = found["number"]
    _, chain = np.unique(connected_groups(texts[0], texts[1]), return_inverse=True)
    chosen = np.full(chain.max() + 1, _DROPPED, np.int16)
    np.maximum.at(chosen, chain, homes.max(axis=0))
    moved = chosen[chain] != _DROPPED
    destinations[rows[moved]] = chosen[chain][moved]
    destinations[rows[((homes != _DROPPED) & (homes != chosen[chain])).any(axis=0)]] = _DROPPED


def _common_columns(
    name: str, releases: list[Release], columns: Columns
) -> tuple[Config, list[list[str]]]:
    """The columns that all releases have, and each release's names for them."""
    heads, renames = [], []
    for release in releases:
        layout, batches = laid_out(release.splits, columns)
        heads.append((layout, spread(next(itertools.chain(*batches.values())))))
    (model, head) = heads[0]
    for release, (layout, batch) in zip(releases, heads, strict=True):
        if _shape(layout) != _shape(model):
            raise PairsmithError(
                f"The releases of {name} differ in their labels or negatives, so their rows "
                "cannot share a table. Choose configs of one kind with --config."
            )
        own = list(layout.roles)
        if release.swapped and not layout.negatives:
            own[:2] = own[1::-1]
        by_role = dict(zip(model.roles, own, strict=False))
        others = {key: key for key in batch.names if key not in (*own, *model.roles)}
        renames.append(others | by_role)
    shared = [key for key in head.names if all(key in rename for rename in renames)]
    declared = []
    for key in shared:
        role = model.roles.get(key, "")
        kind = _type(head, key, texts := role not in ("", "label"))
        meaning = _MEANINGS.get(role, "as in the releases")
        declared.append(Column(key, kind, meaning, "text" if texts else "other"))
    config = Config(name.replace("/", "-"), "each distinct row of both releases", tuple(declared))
    return config, [[rename[key] for key in shared] for rename in renames]


def _shape(layout: Layout) -> tuple[int, bool, bool]:
    """A score that one release lacks can be left out; a label cannot."""
    return len(layout.negatives), bool(layout.label and not is_score(layout.label)), layout.listed


def _type(batch: Batch, name: str, textual: bool) -> pa.DataType:
    """A delimited file holds only texts, so its labels and scores are read as numbers."""
    kind = batch.table()[name].type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_nested(kind):
        return kind
    if textual or pa.types.is_null(kind) or pa.types.is_large_string(kind):
        return pa.string()
    if pa.types.is_string(kind) and name_key(name) in (*LABELS, "score"):
        with suppress(PairsmithError):
            numbers = batch.numbers(name)
            return (
                pa.int64() if name_key(name) in LABELS and set(numbers) <= {0, 1} else pa.float64()
            )
    return kind


def _converted(batch: Batch, names: list[str], schema: pa.Schema) -> pa.Table:
    table, arrays = batch.table(), []
    for name, field in zip(names, schema, strict=True):
        try:
            values = table[batch.pick(name, ())]
            if pa.types.is_string(field.type):
                values = batch.texts(name)
            elif pa.types.is_string(values.type):
                values = pa.array(batch.numbers(name), from_pandas=True)
            arrays.append(values.cast(field.type))
        except pa.ArrowException as error:
            raise PairsmithError(
                f"{batch.origin}: {name!r} does not fit the new release's {field.type}. {error}"
            ) from None
    return pa.table(arrays, schema=schema)
