"""A manifest's counts as table rows, for the card and the terminal alike."""

from collections.abc import Iterable

from ..ledger import Stage
from .manifest import Manifest


def size_rows(manifest: Manifest) -> list[tuple[str, str, int, str]]:
    """Config, split, rows and label balance."""
    return [
        (
            config.name,
            split.name,
            split.rows,
            ", ".join(f"{label}: {count:,}" for label, count in split.labels.items()),
        )
        for config in manifest.configs
        for split in config.splits
    ]


def drop_rows(stages: Iterable[Stage]) -> list[tuple[str, str, int, int, str]]:
    """Stage, unit, count in, count out, and what was dropped for each reason."""
    return [
        (
            stage.name,
            stage.unit,
            stage.seen,
            stage.kept,
            "; ".join(f"{reason}: {count:,}" for reason, count in sorted(stage.dropped.items())),
        )
        for stage in stages
        if stage.seen
    ]
