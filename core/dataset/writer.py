"""Projecting results into configs, and measuring for the card what is written."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Keys
from ..errors import PairsmithError
from ..splits import SPLIT_NAME
from ..text import text_keys
from .config import Config
from .manifest import CONFIG_NAME, ColumnRecord, ConfigRecord, SplitRecord
from .overlap import SplitTexts, split_order
from .shards import ShardWriter


class ConfigWriter:
    def __init__(self, root: Path, config: Config) -> None:
        if not CONFIG_NAME.fullmatch(config.name):
            raise PairsmithError(f"{config.name!r} cannot name a config. Use letters and digits.")
        self._root, self._config = root, config
        self._splits: dict[str, ShardWriter] = {}
        self._labels: dict[str, Counter[str]] = defaultdict(Counter)
        self._texts = SplitTexts(root)

    def write(self, split: str, results: pa.Table, keys: Mapping[str, Keys]) -> None:
        """`keys` holds the text keys of any columns for which the builder has them already."""
        config = self._config
        if not len(results) or not len(table := config.project(results)):
            return
        table = table.select(config.schema.names)
        if split not in self._splits:
            if not SPLIT_NAME.fullmatch(split):
                raise PairsmithError(f"{split!r} cannot name a split. Use letters, digits and _.")
            self._splits[split] = ShardWriter(self._root, config.name, split, config.schema)
        for column in config.columns:
            values = table[column.name]
            if column.role == "text":
                known = keys[column.name] if column.name in keys else text_keys(_texts_in(values))
                self._texts.add(split, column.name, known)
            elif column.role == "label":
                for count in pc.value_counts(values).to_pylist():
                    self._labels[split][str(count["values"])] += count["counts"]
        self._splits[split].write(table)

    def close(self) -> ConfigRecord:
        config, splits = self._config, []
        for name in sorted(self._splits, key=split_order):
            writer, labels = self._splits[name], dict(sorted(self._labels[name].items()))
            shards = writer.close()
            splits.append(SplitRecord(name, writer.rows, writer.text_bytes, labels, shards))
        columns = tuple(ColumnRecord(c.name, c.meaning, c.role) for c in config.columns)
        overlaps = self._texts.overlaps()
        return ConfigRecord(config.name, config.meaning, columns, tuple(splits), overlaps)


def _texts_in(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The strings of a column that holds texts, lists of them, or lists of passages."""
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        values = pc.list_flatten(values)
    return pc.struct_field(values, "text") if pa.types.is_struct(values.type) else values
