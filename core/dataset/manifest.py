"""`pairsmith.json`: all that is known about a built dataset, and all that its card needs."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..errors import PairsmithError
from ..ledger import ModelRecord, SourceRecord, Stage

FORMAT_VERSION = 1
MANIFEST = "pairsmith.json"
CARD = "README.md"
CONFIG_NAME = re.compile(r"\w[\w-]*", re.ASCII)
# The only paths that a manifest may list, so that none leads out of its folder.
_OWN_FILE = re.compile(r"\w[\w-]*/\w[\w.]*-[0-9a-f-]+\.(parquet|png)", re.ASCII)

type Cell = str | int | float | None


@dataclass(frozen=True)
class Figures:
    """A table of measurements for the card."""

    title: str
    note: str
    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]


@dataclass(frozen=True)
class Curve:
    name: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    mark: float | None = None
    """Where to draw a vertical line, such as a threshold."""


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    curves: tuple[Curve, ...]


@dataclass(frozen=True)
class About:
    """The card's prose. All of it is plain text, which the card escapes."""

    title: str
    summary: str
    use: str
    provenance: str
    """Whether the texts and labels come from people, rules or a model."""
    limits: tuple[str, ...]
    tasks: tuple[str, ...]
    """The Hub's task categories."""
    languages: tuple[str, ...] = ()
    license: str | None = None
    """Only where the source states one."""
    credit: str = ""
    citation: str = ""
    """BibTeX."""
    figures: tuple[Figures, ...] = ()
    plots: tuple[Plot, ...] = ()


@dataclass(frozen=True)
class FileRecord:
    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class ColumnRecord:
    name: str
    meaning: str
    role: Literal["text", "label", "other"]


@dataclass(frozen=True)
class SplitRecord:
    name: str
    rows: int
    text_bytes: int
    """The size of the rows in memory."""
    labels: dict[str, int]
    shards: tuple[FileRecord, ...]


@dataclass(frozen=True)
class Overlap:
    """Of a column's distinct texts in `split`, how many occur anywhere in the split `other`."""

    split: str
    other: str
    column: str
    texts: int
    shared: int


@dataclass(frozen=True)
class ConfigRecord:
    name: str
    meaning: str
    columns: tuple[ColumnRecord, ...]
    splits: tuple[SplitRecord, ...]
    overlaps: tuple[Overlap, ...]


@dataclass(frozen=True)
class Manifest:
    format_version: int
    pairsmith_version: str
    recipe: dict[str, Any]
    """The builder's name under `builder`, and its settings."""
    command: str
    license: str
    about: About
    steps: tuple[str, ...]
    sources: tuple[SourceRecord, ...]
    models: tuple[ModelRecord, ...]
    stages: tuple[Stage, ...]
    configs: tuple[ConfigRecord, ...]
    """The first is the default."""
    assets: tuple[FileRecord, ...]
    """One image for each of `about.plots`."""

    @property
    def files(self) -> list[FileRecord]:
        """Shards and plots. The card is not listed, since people may edit it."""
        splits = (split for config in self.configs for split in config.splits)
        return [*(shard for split in splits for shard in split.shards), *self.assets]

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode() + b"\n"


def parse_manifest(content: bytes, origin: str) -> Manifest:
    """Read a manifest that anyone may have written. `origin` names it in messages."""
    from pydantic import TypeAdapter, ValidationError

    try:
        version = TypeAdapter(dict[str, Any]).validate_json(content).get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise PairsmithError(
                f"{origin} has format version {version}, and this pairsmith reads up to "
                f"{FORMAT_VERSION}. Upgrade pairsmith."
            )
        manifest = TypeAdapter(Manifest).validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "content"
        raise PairsmithError(
            f"{origin} is not a pairsmith manifest ({where}: {first['msg']})."
        ) from None
    for file in manifest.files:
        if not _OWN_FILE.fullmatch(file.path):
            raise PairsmithError(
                f"{origin} lists {file.path!r}, which is not a shard or plot inside its folder."
            )
    if not manifest.configs or not all(config.splits for config in manifest.configs):
        raise PairsmithError(f"{origin} lists no shards for a config.")
    return manifest
