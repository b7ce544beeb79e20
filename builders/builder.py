"""What every builder is: settings, the configs it offers, and a script that fills them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from ..core.arrays import Keys
from ..core.dataset.config import Config
from ..core.dataset.manifest import About, ConfigRecord
from ..core.errors import unknown_name
from ..core.settings import Settings, setting
from ..core.splits import DEFAULT_SHARES, check_shares

if TYPE_CHECKING:
    from ..core.dataset.writer import ConfigWriter
    from ..core.runtime import Runtime


class Build:
    """A dataset in the making."""

    def __init__(
        self, runtime: Runtime, writers: Mapping[str, ConfigWriter], private: Path
    ) -> None:
        self.runtime = runtime
        self.private = private
        """A folder for files that stay with the dataset but are never published."""
        self.steps: list[str] = []
        self._writers = writers

    def explain(self, step: str) -> None:
        """Add a step, in plain text, to the card's "How it was built"."""
        self.steps.append(step)

    def wants(self, config: str) -> bool:
        return config in self._writers

    def write(
        self,
        split: str,
        results: pa.Table,
        only: Sequence[str] | None = None,
        keys: Mapping[str, Keys] | None = None,
    ) -> None:
        """Project a batch of results into each wanted config, or into those among `only`.

        `keys` saves hashing again the columns whose text keys are at hand.
        """
        for name, writer in self._writers.items():
            if only is None or name in only:
                writer.write(split, results, keys or {})

    def close(self) -> tuple[ConfigRecord, ...]:
        """Finish the shards. A config that got no rows is left out, as it would not load."""
        records = [writer.close() for writer in self._writers.values()]
        return tuple(record for record in records if record.splits)


@dataclass(frozen=True)
class Builder(Settings, ABC):
    """The settings that every builder takes. A builder with its settings is a recipe."""

    seed: int = setting(42, help="seed of every random choice")
    limit: int | None = setting(None, help="read only this many input records", minimum=1)
    splits: Mapping[str, float] | None = setting(
        None, help="shares, such as train=0.8,validation=0.1,test=0.1 or train=1"
    )
    configs: tuple[str, ...] | None = setting(None, help="configs to write; the first is default")
    license: str | None = setting(None, help="licence id for the card, such as cc-by-4.0")
    language: tuple[str, ...] = setting((), help="the texts' languages for the card, such as en")
    credit: str = setting("", help="who made the source, for the card")
    citation: str = setting("", help="the source's BibTeX entry, for the card")

    @abstractmethod
    def offers(self) -> tuple[Config, ...]:
        """Every config that these settings can write, the default first."""

    @abstractmethod
    def run(self, build: Build) -> About:
        """Write the rows, and describe them for the card."""

    @property
    def shares(self) -> Mapping[str, float]:
        return self.splits or DEFAULT_SHARES

    def chosen(self) -> list[Config]:
        offered = {config.name: config for config in self.offers()}
        if not self.configs:
            return [config for config in offered.values() if not config.on_request]
        for name in self.configs:
            if name not in offered:
                raise unknown_name("config", name, offered)
        return [offered[name] for name in dict.fromkeys(self.configs)]

    def check(self) -> None:
        check_shares(self.shares)
        self.chosen()
