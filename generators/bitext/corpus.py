"""One language's sentences: screened, merged from every source, and each kept once."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Ints, Keys, ranges
from ...core.errors import PairsmithError
from ...core.keyset import KeySet
from ...core.language import Language, identify
from ...core.ledger import Stage
from ...core.randomness import mix
from ...core.runtime import Runtime
from ...core.sources.columns import TextColumn
from ...core.sources.sentences import Sentences
from ...core.text import text_keys

_WITNESSES_A_BATCH = 200


@dataclass(frozen=True)
class Corpus:
    """Distinct sentences in the order first read, each spelled as it was there."""

    code: str
    texts: pa.Array
    keys: Keys
    lengths: Ints
    _places: pa.Array
    """`file:line` of each sighting: a sentence's first in each file."""
    _sighted_keys: Keys
    """The keys of the sightings, sorted."""
    _sightings: Ints
    """Their rows in `_places`."""

    def __len__(self) -> int:
        return len(self.keys)

    def origins(self, rows: Ints) -> pa.ListArray:
        starts = np.searchsorted(self._sighted_keys, self.keys[rows])
        counts = np.searchsorted(self._sighted_keys, self.keys[rows], side="right") - starts
        places = self._places.take(self._sightings[ranges(starts, counts)]).cast(pa.string())
        return pa.ListArray.from_arrays(np.append(0, counts.cumsum()).astype(np.int32), places)


@dataclass(frozen=True)
class Screened:
    origin: str
    texts: pa.Array
    places: pa.Array
    keys: Keys
    faults: Counter[str]
    witnesses: Counter[str | None]
    """The languages of a sample, detected with no regard to what they should be."""


@dataclass(frozen=True)
class Screen:
    language: Language
    shortest: int
    longest: int
    check_language: bool

    def __call__(self, batch: Sentences) -> Screened:
        faults = list(map(self._fault, batch.texts))
        kept = [at for at, fault in enumerate(faults) if not fault]
        texts = [batch.texts[at] for at in kept]
        filled = list(filter(None, batch.texts)) if self.check_language else []
        return Screened(
            batch.origin,
            pa.array(texts, pa.string()),
            pa.array([f"{batch.origin}:{batch.places[at]}" for at in kept], pa.string()),
            text_keys(texts),
            Counter(filter(None, faults)),
            Counter(map(identify, filled[:: len(filled) // _WITNESSES_A_BATCH + 1])),
        )

    def _fault(self, text: str) -> str | None:
        if not text:
            return "blank"
        if not self.shortest <= len(text) <= self.longest:
            return "too short" if len(text) < self.shortest else "too long"
        if self.check_language and not self.language.has_script_of(text):
            return "wrong script"
        return "wrong language" if self.check_language and self.language.rival_in(text) else None


class _Merger:
    """Texts and the keys seen so far spill to disk."""

    def __init__(self, runtime: Runtime) -> None:
        self._texts, self._places = TextColumn(runtime), TextColumn(runtime)
        self._seen = KeySet(runtime.scratch, runtime.memory // 16)
        self._sighted = KeySet(runtime.scratch, runtime.memory // 16)
        self._keys: list[Keys] = []
        self._lengths: list[Ints] = []
        self._sighted_keys: list[Keys] = []

    def add(self, batch: Screened, file: int) -> int:
        """Returns how many of the batch's sentences were duplicates."""
        new = self._seen.admit(batch.keys)
        self._texts.append(texts := batch.texts.filter(new))
        self._keys.append(batch.keys[new])
        self._lengths.append(np.asarray(pc.utf8_length(texts), np.int64))
        sighted = self._sighted.admit(mix(batch.keys, np.uint64(file)))
        self._places.append(batch.places.filter(sighted))
        self._sighted_keys.append(batch.keys[sighted])
        return len(new) - len(texts)

    def finish(self, code: str) -> Corpus:
        keys, lengths = np.concatenate(self._keys), np.concatenate(self._lengths)
        sighted = np.concatenate(self._sighted_keys)
        order = np.argsort(sighted, kind="stable")
        texts, places = self._texts.finish(), self._places.finish()
        return Corpus(code, texts, keys, lengths, places, sighted[order], order)


def gather(
    code: str,
    sources: Iterable[tuple[str, Iterable[Sentences]]],
    screen: Screen,
    languages: Mapping[str, Language],
    runtime: Runtime,
) -> Corpus:
    """Merge the named sources of the language that the user calls `code`, one of `languages`."""
    stage, merger = runtime.ledger.stage(f"Read {code}", "sentences"), _Merger(runtime)
    files: dict[tuple[int, str], int] = {}
    with runtime.progress.task(f"Reading {code}") as progress:
        for position, (name, batches) in enumerate(sources):
            own, witnesses = Stage(stage.name, stage.unit), Counter[str | None]()
            for batch in runtime.engine.map(screen, batches, "python"):
                file = files.setdefault((position, batch.origin), len(files))
                own.see(len(batch.keys) + batch.faults.total())
                own.drop("duplicate", merger.add(batch, file))
                for fault, count in batch.faults.items():
                    own.drop(fault, count)
                witnesses += batch.witnesses
                progress.advance(len(batch.keys))
            _check_source(code, name, own, witnesses, languages)
            runtime.ledger.absorb([own])
        if not stage.kept:
            reasons = "; ".join(f"{fault}: {count:,}" for fault, count in stage.dropped.items())
            raise PairsmithError(
                f"No {code} sentence is left to mine ({reasons}). "
                "See --min-length, --max-length and --layout."
            )
        return merger.finish(code)


def _check_source(
    code: str, name: str, read: Stage, found: Counter[str | None], given: Mapping[str, Language]
) -> None:
    """Refuse a source that is empty, or plainly not in the language that it is said to be in."""
    filled = read.seen - read.dropped.get("blank", 0)
    if not filled:
        raise PairsmithError(f"{code}={name} is empty. Give it at least one sentence.")
    language = given[code]
    misfits = read.dropped.get("wrong script", 0) + read.dropped.get("wrong language", 0)
    votes = Counter({called: count for called, count in found.items() if called})
    rival, against = next(iter(votes.most_common(1)), ("", 0))
    owner = next((other for other in given if rival and given[other].is_called(rival)), None)
    outvoted = against >= max(5, 0.9 * votes.total(), 0.5 * found.total()) and owner != code
    if misfits > 0.9 * filled or (outvoted and (language.detectable or owner)):
        looks = f"It looks like {owner or rival}. " if rival and owner != code else ""
        fix = "Are the language codes swapped?" if looks and owner else "Check the language code."
        if not looks:
            fix += f" For another script than {language.script}, add it, as in sr-Latn."
        raise PairsmithError(
            f"{code}={name} is not in the language {code}. {looks}{fix} "
            "To take every sentence as it is, pass --no-check-language."
        )
