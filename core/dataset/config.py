"""How a builder declares a config."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    meaning: str
    role: Literal["text", "label", "other"] = "other"
    """The card measures overlap between splits on `text` columns, and balance on the `label`."""


def text_column(name: str, meaning: str) -> Column:
    return Column(name, pa.string(), meaning, "text")


@dataclass(frozen=True)
class Config:
    name: str
    meaning: str
    columns: tuple[Column, ...]
    project: Callable[[pa.Table], pa.Table] = lambda results: results
    """From a batch of the builder's results to a table that has at least `columns`."""
    on_request: bool = False

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((column.name, column.type) for column in self.columns)
