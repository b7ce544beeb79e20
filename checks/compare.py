"""What a new release adds to an old one, and why it lost what it lost.

Each release is streamed once into a scratch file of text keys, on which DuckDB joins.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import PairsmithError
from ..core.randomness import mix
from ..core.runtime import Runtime
from ..core.settings import Source
from ..core.sources.batch import Batch
from ..core.sources.sentences import SentenceReader
from ..core.text import BLANK_KEY, text_keys
from .layout import Layout, flatten
from .opening import Opened, Splits
from .pairs import laid_out, pair_keys
from .settings import EXPORT_FORMATS, Comparing

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_KEYS = [(name, pa.uint64()) for name in ("pair", "s", "t", "content")]
_RELEASE = pa.schema(
    [
        *_KEYS,
        *[("row", pa.int64()), ("split", pa.string()), ("counted", pa.bool_())],
        *[("source", pa.string()), ("target", pa.string())],
    ]
)
_CORPUS = pa.schema([("key", pa.uint64()), ("text", pa.string())])
_PAIR_SETS = {
    "new": "FROM new ANTI JOIN old USING (pair)",
    "lost": "FROM old ANTI JOIN new USING (pair)",
    "kept": "FROM new SEMI JOIN old USING (pair)",
}
_TEXT_SETS = {
    "A": "SELECT s AS key, source AS text FROM old",
    "B": "SELECT s AS key, source AS text FROM new",
    "C": "FROM set_A ANTI JOIN set_B USING (key)",
    "D": "FROM source_corpus",
    "E": "SELECT t AS key, target AS text FROM orphans",
    "F": "FROM target_corpus",
    "G": "FROM set_E SEMI JOIN set_F USING (key)",
}


@dataclass(frozen=True)
class Difference:
    """One config's distinct pairs. (s, t) and (t, s) are one pair."""

    config: str
    old: int
    current: int
    kept: int
    new: int
    lost: int
    same_source: int
    """New pairs whose source was in the old release, with another target."""
    same_target: int
    """New pairs whose target was in the old release, with another source."""
    unseen: int
    """New pairs of which neither text was in the old release."""
    replaced: int
    """Lost pairs of which a text is in the new release, with another partner."""
    sets: dict[str, int]
    """The distinct texts of A to C and, given the corpora, of D to G."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    old: str
    new: str
    configs: tuple[Difference, ...]


@dataclass(frozen=True)
class Release:
    """One config of one release. Its keys are in the view `old_rows` or `new_rows`."""

    splits: Splits
    layout: Layout | None
    rows: int
    swapped: bool = False


def matched_configs(old: Opened, new: Opened) -> Iterator[tuple[str, Splits, Splits]]:
    """Configs by name, `hi-en` as `en-hi`. A lone config matches the other release's default."""
    waiting = dict(old.configs)
    names = {name: [name, "-".join(name.split("-")[::-1])] for name in new.configs}
    shared = any(spelling in waiting for spellings in names.values() for spelling in spellings)
    if not shared and any(list(release.configs) == ["default"] for release in (old, new)):
        named = new if list(old.configs) == ["default"] else old
        before, after = (next(iter(release.configs.values())) for release in (old, new))
        yield next(iter(named.configs)), before, after
        return
    for name, splits in new.configs.items():
        yield name, next((waiting.pop(key) for key in names[name] if key in waiting), {}), splits
    for name, splits in waiting.items():
        yield name, splits, {}


class Comparer:
    """Compares one config at a time. The views of the latest stay in `database`."""

    def __init__(self, settings: Comparing, runtime: Runtime) -> None:
        self._settings, self._runtime = settings, runtime
        self.database: DuckDBPyConnection = runtime.database()
        self.database.execute("SET preserve_insertion_order = false")
        self._corpora: dict[str, Path] = {}
        self._exported: dict[str, list[str]] = {name: [] for name in settings.export or ()}

    def compare(self, config: str, old: Splits, new: Splits) -> tuple[Difference, Release, Release]:
        before, after = self._load("old", old), self._load("new", new)
        with self._runtime.progress.task(f"Comparing {config}"):
            notes = []
            if swapped := self._is_swapped(min(before.rows, after.rows)):
                notes.append("The old release has its sides the other way round; it was turned.")
                turned = "t AS s, s AS t, target AS source, source AS target"
                self._view("old", f"SELECT * REPLACE ({turned}) FROM old_rows WHERE counted")
            for name, release in (("old", before), ("new", after)):
                rows = self._count(f"(SELECT DISTINCT row FROM {name})")
                if left_out := release.rows - rows:
                    notes.append(
                        f"{left_out:,} {name} rows have an empty text, and are not counted."
                    )
            sets = self._define_sets(config)
            counts = self._pair_counts()
            sizes = {name: self._count(f"(SELECT DISTINCT key FROM set_{name})") for name in sets}
            for name in self._exported.keys() & {*sets, *_PAIR_SETS}:
                self._keep(name, config)
        difference = Difference(config, **counts, sets=sizes, notes=tuple(notes))
        return difference, Release(old, before.layout, before.rows, swapped), after

    def check_corpora(self) -> None:
        if unused := [name for name in self._settings.corpus or () if name not in self._corpora]:
            raise PairsmithError(
                f"--corpus {unused[0]} was not used. Give a corpus for each of the two sides: as "
                "source=... and target=..., or by language for a config such as en-hi."
            )

    def export(self) -> None:
        """Write each export as a whole or not at all."""
        for name, file in (self._settings.export or {}).items():
            path = Path(file).expanduser().absolute()
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{path.name}.part")
            self.database.execute(
                f"COPY (FROM read_parquet($parts) ORDER BY ALL) TO $draft "
                f"({EXPORT_FORMATS[path.suffix]})",
                {"parts": self._exported[name], "draft": str(draft)},
            )
            draft.replace(path)

    def _load(self, name: str, splits: Splits) -> Release:
        layout, batches = laid_out(splits, self._settings) if splits else (None, {})
        path, rows = self._runtime.scratch / f"{name}.parquet", 0

        def tables() -> Iterator[pa.Table]:
            nonlocal rows
            with self._runtime.progress.task(f"Reading the {name} release") as task:
                for split, batch in ((s, b) for s, each in batches.items() for b in each):
                    assert layout
                    yield _keyed(batch, layout, split, rows, bool(self._exported))
                    rows += len(batch)
                    task.advance(len(batch))

        _spill(path, _RELEASE, tables())
        self.database.read_parquet(str(path)).create_view(f"{name}_rows")
        self._view(name, f"FROM {name}_rows WHERE counted")
        return Release(splits, layout, rows)

    def _is_swapped(self, rows: int) -> bool:
        """Whether many more texts match across sides than on their own side."""
        straight, crossed = (
            self._count(f"old SEMI JOIN new ON old.s = new.{a}")
            + self._count(f"old SEMI JOIN new ON old.t = new.{b}")
            for a, b in ("st", "ts")
        )
        return crossed > 2 * straight + rows / 10

    def _pair_counts(self) -> dict[str, int]:
        for name in ("old", "new"):
            self._view(
                f"{name}_texts", f"SELECT s AS key FROM {name} UNION ALL SELECT t FROM {name}"
            )
        self.database.execute(
            "CREATE OR REPLACE TEMP TABLE added AS "
            "SELECT pair, first(s ORDER BY row) AS s, first(t ORDER BY row) AS t "
            f"{_PAIR_SETS['new']} GROUP BY pair"
        )
        old, current = (self._count(f"(SELECT DISTINCT pair FROM {n})") for n in ("old", "new"))
        new = self._count("added")
        lost = old - (kept := current - new)
        known = [self._count(f"added SEMI JOIN old_texts ON {side} = key") for side in "st"]
        neither = "ANTI JOIN {0}_texts a ON s = a.key ANTI JOIN {0}_texts b ON t = b.key"
        unseen = self._count(f"added {neither.format('old')}")
        gone = self._count(f"(SELECT DISTINCT pair FROM old {neither.format('new')})")
        counts = {"old": old, "current": current, "kept": kept, "new": new, "lost": lost}
        one_sided = {"same_source": known[0], "same_target": known[1], "replaced": lost - gone}
        return {**counts, **one_sided, "unseen": unseen}

    def _define_sets(self, config: str) -> str:
        """Make a view of each set that the inputs allow, and return their letters."""
        given = self._settings.corpus or {}
        names = next(
            (n for n in (config.split("-"), ["source", "target"]) if _both(n, given)), None
        )
        for name in "ABC":
            self._view(f"set_{name}", _TEXT_SETS[name])
        if names is None:
            return "ABC"
        for side, name in zip(("source", "target"), names, strict=True):
            if name not in self._corpora:
                self._corpora[name] = self._runtime.scratch / f"corpus{len(self._corpora)}.parquet"
                _spill(self._corpora[name], _CORPUS, self._sentences(name, given[name]))
            self.database.read_parquet(str(self._corpora[name])).create_view(f"{side}_corpus")
        self._view("orphans", "FROM old ANTI JOIN new USING (s) SEMI JOIN source_corpus ON s = key")
        for name in "DEFG":
            self._view(f"set_{name}", _TEXT_SETS[name])
        return "ABCDEFG"

    def _sentences(self, name: str, sources: Source | list[Source]) -> Iterator[pa.Table]:
        """The corpus as the bitext builder reads it."""
        reader = SentenceReader("en" if name in ("source", "target") else name, self._runtime)
        wanted = self._exported.keys() & {"D", "F"}
        with self._runtime.progress.task(f"Reading the corpus {name}") as task:
            for source in sources if isinstance(sources, list | tuple) else [sources]:
                for sentences in reader.read(source):
                    keys = text_keys(sentences.texts)
                    texts = sentences.texts if wanted else pa.nulls(len(keys), pa.string())
                    yield pa.table([keys, texts], _CORPUS.names).filter(keys != BLANK_KEY)
                    task.advance(len(keys))

    def _keep(self, name: str, config: str) -> None:
        """Set aside one config's share of an export. G is exported as its pairs."""
        pairs = {**_PAIR_SETS, "G": "FROM orphans SEMI JOIN target_corpus ON t = key"}
        if name in pairs:
            first = "unnest(min({source: source, target: target}))"
            rows = f"SELECT {first} {pairs[name]} GROUP BY pair"
        else:
            rows = f"SELECT min(text) AS text FROM set_{name} GROUP BY key"
        part = str(self._runtime.scratch / f"export-{name}-{len(self._exported[name])}.parquet")
        self.database.execute(
            f"COPY (SELECT *, $config AS config FROM ({rows})) TO $part",
            {"config": config, "part": part},
        )
        self._exported[name].append(part)

    def _view(self, name: str, query: str) -> None:
        self.database.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def _count(self, relation: str) -> int:
        return int(self.database.execute(f"SELECT count(*) FROM {relation}").fetchall()[0][0])


def _both(names: list[str], given: Mapping[str, object]) -> bool:
    return len(names) == 2 and all(name in given for name in names)


def _keyed(batch: Batch, layout: Layout, split: str, start: int, with_texts: bool) -> pa.Table:
    """A batch's pairs. Negatives' columns add only to `content`, which tells whole rows apart."""
    anchors, parts = flatten(batch, layout)
    firsts, content, sides = text_keys(anchors), np.zeros(len(batch), np.uint64), []
    for number, part in enumerate(parts):
        sides.append((firsts[part.anchors], text_keys(part.texts)))
        np.add.at(content, part.rows, mix(pair_keys(*sides[-1]), np.uint64(number > 0)))
    part, (s, t) = parts[0], sides[0]
    blank = pa.nulls(len(s), pa.string())
    columns = [
        *(pair_keys(s, t), s, t, content[part.rows], part.rows + start, pa.repeat(split, len(s))),
        (s != BLANK_KEY) & (t != BLANK_KEY),
        *((anchors.take(part.anchors), part.texts) if with_texts else (blank, blank)),
    ]
    return pa.table(columns, schema=_RELEASE)


def _spill(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(path, schema, use_dictionary=["split"], write_statistics=False) as writer:
        for table in tables:
            writer.write_table(table.cast(schema))
