"""Auditing, comparing and evaluating any pair, triplet or n-tuple dataset."""

import dataclasses
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from .checks.audit import Audit, run_audit
from .checks.compare import Comparer, Comparison, matched_configs
from .checks.evaluate import Evaluation, run_evaluation
from .checks.opening import open_dataset
from .checks.settings import Auditing, Comparing, Evaluating
from .checks.union import Union, plan_union
from .core.dataset.manifest import About
from .core.errors import PairsmithError, unknown_name
from .core.machine import Machine, MachineOptions
from .core.runtime import Runtime, start
from .core.settings import Rows, Settings, Source

if TYPE_CHECKING:
    from .builders.builder import Build

type Dataset = Source | Mapping[str, Source]
"""A folder, a file, a Hub id, a `Dataset`, a `DatasetDict`, or a source for each split."""


class ColumnOptions(MachineOptions, total=False):
    config: str | None
    anchor: str | None
    positive: str | None
    negative: Sequence[str]
    label: str | None


class ModelOptions(ColumnOptions, total=False):
    query_prompt: str | None
    document_prompt: str | None
    max_length: int | None


class AuditOptions(ModelOptions, total=False):
    model: str | None
    against: Source | Sequence[Source]
    near_duplicates: bool
    examples: int


class CompareOptions(ColumnOptions, total=False):
    corpus: Mapping[str, Source]
    export: Mapping[str, str | os.PathLike[str]]
    union: str | os.PathLike[str] | None
    license: str | None


class EvaluateOptions(ModelOptions, total=False):
    split: str | None
    limit: int | None
    tuning_rows: int
    seed: int


def audit(dataset: Dataset, **options: Unpack[AuditOptions]) -> Audit:
    """Look for leaks, duplicates, contradictions and shortcuts. The keywords are the flags."""
    if isinstance(against := options.get("against"), str | os.PathLike | Rows | Mapping):
        options["against"] = (against,)
    settings, machine = _parted(Auditing, dataset=dataset, **options)
    with start(machine, "Auditing") as runtime:
        return run_audit(settings, runtime)


def evaluate(dataset: Dataset, model: str, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """Score an encoder or a cross-encoder on one split. The keywords are the flags."""
    settings, machine = _parted(Evaluating, dataset=dataset, model=model, **options)
    with start(machine, "Evaluating") as runtime:
        return run_evaluation(settings, runtime)


def compare(old: Dataset, new: Dataset, **options: Unpack[CompareOptions]) -> Comparison:
    """Count what `new` adds to `old`, and what it lost. The keywords are the flags."""
    options["export"] = {name: os.fspath(file) for name, file in options.get("export", {}).items()}
    settings, machine = _parted(Comparing, old=old, new=new, **options)
    for source in (old, new):
        paths = [Path(p).resolve() for p in (source, settings.union) if isinstance(p, str | Path)]
        if len(paths) == 2 and paths[0] == paths[1]:
            raise PairsmithError(f"--union would replace {source}. Give a new folder.")
    with start(machine, "Comparing") as runtime:
        before, after = (
            open_dataset(s, runtime, settings.config).complete()
            for s in (settings.old, settings.new)
        )
        comparer, differences, unions = Comparer(settings, runtime), [], []
        for name, old_splits, new_splits in matched_configs(before, after):
            difference, first, second = comparer.compare(name, old_splits, new_splits)
            differences.append(difference)
            if settings.union:
                stage = runtime.ledger.stage(f"Union of {name}", "rows")
                unions.append(plan_union(name, first, second, comparer.database, settings, stage))
        comparer.check_corpora()
        comparison = Comparison(before.name, after.name, tuple(differences))
        if settings.union:
            stated = {str(release.card.get("license", "unknown")) for release in (before, after)}
            license = settings.license or (stated.pop() if len(stated) == 1 else "unknown")
            _write_union(comparison, unions, license, settings, runtime)
        comparer.export()
    return comparison


def _write_union(
    comparison: Comparison, unions: list[Union], license: str, settings: Comparing, runtime: Runtime
) -> None:
    from .building import write_dataset

    def script(build: Build) -> About:
        build.explain(f"Take each distinct row of {comparison.new}, in its own split.")
        build.explain(
            f"Add the rows of {comparison.old} whose pair is not there in either order. A row "
            "keeps its split, unless the new release has one of its texts in another."
        )
        for union in unions:
            for split, table in union.tables(settings):
                build.write(split, table, only=[union.config.name])
        return About(
            title=f"Union of {comparison.old} and {comparison.new}",
            summary="Two releases of a dataset as one, with each pair once.",
            use="Whatever the two releases are meant for.",
            provenance="Texts and labels are those of the releases; see their cards.",
            limits=("Columns that only one of the releases has are left out.",),
            tasks=("sentence-similarity",),
        )

    write_dataset(
        str(settings.union),
        [union.config for union in unions],
        script,
        runtime,
        recipe={"old": comparison.old, "new": comparison.new},
        command=shlex.join(
            ["pairsmith", "compare", comparison.old, comparison.new, "--union", "DIR"]
        ),
        license=license,
    )


def _parted[S: Settings](kind: type[S], **options: Any) -> tuple[S, Machine]:
    """Keywords as a command's own settings and the machine's."""
    own, general = ({field.name for field in dataclasses.fields(k)} for k in (kind, Machine))
    for name in options.keys() - own - general:
        raise unknown_name("option", name, sorted(own | general))
    settings = kind(**{name: options[name] for name in options.keys() & own})
    return settings, Machine(**{name: options[name] for name in options.keys() & general})
