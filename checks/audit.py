"""Running every check on each config of a dataset."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..core.dataset.overlap import split_order
from ..core.errors import unknown_name
from ..core.runtime import Runtime
from ..core.settings import Source
from ..core.sources.batch import Batch
from ..core.sources.lines import read_lines
from ..core.sources.tables import is_table, source_name
from .claims import false_claims
from .false_negatives import false_negatives
from .findings import Finding
from .judge import Judge
from .layout import Layout, NotPairs
from .leaks import is_subset, leaks, near_identity
from .opening import Opened, open_dataset
from .pairs import Gatherer, Pairs, laid_out
from .rows import row_faults
from .settings import Auditing, Columns


@dataclass(frozen=True)
class ConfigAudit:
    name: str
    kind: str | None
    """What the rows were read as. None for a config that holds no pairs."""
    columns: dict[str, str]
    """The role that each column was read in."""
    rows: dict[str, int]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Audit:
    dataset: str
    clean: bool
    """Whether no finding is a fault."""
    configs: tuple[ConfigAudit, ...]

    @property
    def findings(self) -> list[Finding]:
        return [finding for config in self.configs for finding in config.findings]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "fault"]


def run_audit(settings: Auditing, runtime: Runtime) -> Audit:
    dataset = open_dataset(settings.dataset, runtime, settings.config)
    judge = Judge(settings.model, settings, runtime) if settings.model else None
    configs, refusals = [], []
    for name in dataset.configs:
        try:
            configs.append(_audit_config(dataset, name, settings, judge, runtime))
        except NotPairs as refusal:
            refusals.append(refusal)
            skipped = Finding("not-audited", "note", None, 0, str(refusal))
            configs.append(ConfigAudit(name, None, {}, {}, (skipped,)))
    if len(refusals) == len(configs):
        raise refusals[0]
    clean = all(finding.severity == "note" for config in configs for finding in config.findings)
    return Audit(dataset.name, clean, tuple(configs))


def _audit_config(
    dataset: Opened, name: str, settings: Auditing, judge: Judge | None, runtime: Runtime
) -> ConfigAudit:
    if not dataset.configs[name]:
        return ConfigAudit(name, None, {}, {}, tuple(false_claims(dataset, name, {})))
    gatherer = Gatherer(runtime)
    layout, batches = laid_out(dataset.configs[name], settings)
    gatherer.add(layout, batches)
    for benchmark in settings.against:
        gatherer.add(*_benchmark(benchmark, runtime))
    own, *others = gatherer.finish()
    splits = [own[split] for split in sorted(own, key=split_order)]
    outside = [pairs for other in others for pairs in other.values()]
    with runtime.progress.task(f"Checking {name}"):
        findings = [
            *_overlaps(splits, outside, settings, runtime),
            *row_faults(splits, settings.examples),
            *false_claims(dataset, name, own),
        ]
    if judge:
        findings += false_negatives(splits, judge, settings.examples)
    findings.sort(key=lambda finding: finding.severity)
    rows = {pairs.name: pairs.size for pairs in splits}
    return ConfigAudit(name, splits[0].kind, layout.roles, rows, tuple(findings))


def _overlaps(
    splits: Sequence[Pairs], benchmarks: Sequence[Pairs], settings: Auditing, runtime: Runtime
) -> Iterator[Finding]:
    compared = []
    for earlier, later in itertools.combinations(splits, 2):
        if is_subset(later, earlier):
            message = f"Its rows are a selection from {earlier.name}."
            yield Finding("subset", "note", later.name, later.size, message)
        else:
            compared.append((later, earlier))
    compared += itertools.product(splits, benchmarks)
    wanted = settings.near_duplicates and compared
    near = near_identity([*splits, *benchmarks], runtime) if wanted else None
    for ours, theirs in compared:
        yield from leaks(ours, theirs, near, settings.examples)


def _benchmark(source: Source, runtime: Runtime) -> tuple[Layout, dict[str, Iterator[Batch]]]:
    """A benchmark's held-out splits, or all of it if it has none."""
    name = source_name(source)
    if is_table(source):
        dataset = open_dataset(source, runtime, default_only=True).complete()
        (splits,) = dataset.configs.values()
        held_out = [split for split in splits if split != "train"] or list(splits)
        if dataset.split and dataset.split not in splits:
            raise unknown_name("split", dataset.split, splits)
        chosen = {
            f"{name} ({s})": splits[s] for s in ([dataset.split] if dataset.split else held_out)
        }
        with suppress(NotPairs):
            return laid_out(chosen, Columns())
    batches = (
        Batch({"text": lines.texts}, name, range(lines.first, lines.first + len(lines.texts)))
        for lines in read_lines(source, runtime)
    )
    return Layout("text", "text"), {name: batches}
