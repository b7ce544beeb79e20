"""One language's sentences: screened, merged from every source, and each kept once."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Ints, Keys, release_texts, spans
from ...core.errors import PairsmithError
from ...core.language import Language, identify
from ...core.ledger import Stage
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
    """`file:line` of every sentence read."""
    _sightings: Ints
    """Rows of `_places`, grouped by sentence: the first one in each file."""
    _bounds: Ints

    def __len__(self) -> int:
        return len(self.keys)

    def origins(self, rows: Ints) -> pa.ListArray:
        counts = self._bounds[rows + 1] - self._bounds[rows]
        ends = np.cumsum(counts)
        at = np.repeat(self._bounds[rows] - ends + counts, counts) + np.arange(counts.sum())
        places = self._places.take(self._sightings[at]).cast(pa.string())
        return pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), places)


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


def gather(
    code: str,
    sources: Iterable[tuple[str, Iterable[Sentences]]],
    screen: Screen,
    languages: Mapping[str, Language],
    runtime: Runtime,
) -> Corpus:
    """Merge the named sources of the language that the user calls `code`, one of `languages`."""
    stage = runtime.ledger.stage(f"Read {code}", "sentences")
    texts, places = TextColumn(runtime), TextColumn(runtime)
    keys, files = [np.empty(0, np.uint64)], [np.empty(0, np.int32)]
    numbered: dict[tuple[int, str], int] = {}
    with runtime.progress.task(f"Reading {code}") as progress:
        for position, (name, batches) in enumerate(sources):
            own, witnesses = Stage(stage.name, stage.unit), Counter[str | None]()
            for batch in runtime.engine.map(screen, batches, "python"):
                texts.append(batch.texts)
                places.append(batch.places)
                keys.append(batch.keys)
                file = numbered.setdefault((position, batch.origin), len(numbered))
                files.append(np.full(len(batch.keys), file, np.int32))
                own.see(len(batch.keys) + batch.faults.total())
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
        corpus = _distinct(
            code,
            texts.finish(),
            places.finish(),
            np.concatenate(keys),
            np.concatenate(files),
            runtime,
        )
    stage.drop("duplicate", stage.kept - len(corpus))
    return corpus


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
        raise PairsmithError(
            f"{code}={name} is not in the language {code} (script {language.script}). {looks}{fix} "
            f"Another script is named as in {language.code}-Latn, and --no-check-language takes "
            "every sentence as it is."
        )


def _distinct(
    code: str, texts: pa.Array, places: pa.Array, keys: Keys, files: Ints, runtime: Runtime
) -> Corpus:
    _, firsts, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    first_of = firsts[copy_of]
    order = np.argsort(first_of, kind="stable")
    new = np.diff(first_of[order], prepend=-1) != 0
    sighted = new | (np.diff(files[order], prepend=-1) != 0)
    firsts = order[new]
    kept, lengths = TextColumn(runtime), np.empty(len(firsts), np.int64)
    for span in spans(len(firsts), 16384):
        kept.append(some := texts.take(firsts[span]))
        lengths[span] = pc.utf8_length(some)
        release_texts()
    bounds = np.flatnonzero(np.append(new[sighted], True))
    return Corpus(code, kept.finish(), keys[firsts], lengths, places, order[sighted], bounds)
