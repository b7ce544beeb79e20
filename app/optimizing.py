"""Tuning the paraphrase program for one language model and one kind of text."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from .core.errors import DryRun, PairsmithError
from .core.machine import Machine, MachineOptions
from .core.runtime import Runtime, start
from .core.settings import Source, setting
from .core.sources.documents.document import Reading
from .generators.synthetic.rewriting import Rewriting

if TYPE_CHECKING:
    from .generators.synthetic.references import Reference

_LEAST_CALLS = {"bootstrap": 6, "gepa": 24}
"""For each kind."""


@dataclass(frozen=True)
class Optimization(Rewriting, Reading):
    source: Source = setting(help="articles to tune on", place="source", positional=True)
    optimizer: Literal["bootstrap", "gepa"] = setting(
        "bootstrap", help="BootstrapFewShot adds demonstrations; GEPA rewrites instructions"
    )
    budget: int = setting(240, help="most language model calls, evaluation included", minimum=1)
    demos: int = setting(2, help="most demonstrations to add to a kind", minimum=1, maximum=16)
    seed: int = setting(42, help="seed of every random choice")
    limit: int | None = setting(None, help="read only this many articles", minimum=1)

    def check(self) -> None:
        super().check()
        least = _LEAST_CALLS[self.optimizer] * len(self.written_kinds())
        if self.budget < least:
            raise PairsmithError(f"--budget is {self.budget}; these kinds need at least {least}.")


@dataclass(frozen=True)
class Tuned:
    """One kind's mean score on held-out references, from 0 to 1."""

    kind: str
    references: int
    before: float
    after: float

    @property
    def adopted(self) -> bool:
        """Whether the file holds the new prompt. If not, it holds the one started from."""
        return self.after > self.before


def optimize(
    settings: Optimization | Source, out: str | os.PathLike[str], **machine: Unpack[MachineOptions]
) -> list[Tuned]:
    """Tune each kind's prompt, and write the program to `out` for `--program`."""
    from .generators.synthetic.program import SEED, dump_program, is_program, load_program
    from .generators.synthetic.tuning import Tuner

    job = settings if isinstance(settings, Optimization) else Optimization(source=settings)
    path, kinds = Path(out).expanduser(), job.written_kinds()
    if path.exists() and not is_program(path):
        raise PairsmithError(f"--out: {path} exists and is not a program. Give a new file name.")
    program = load_program(kinds, job.program, job.kinds, shipped=SEED)
    calls, results = job.budget // len(kinds), []
    with start(Machine(**machine), "Optimizing") as runtime:
        training, held_out = _references(job, calls, runtime)
        if job.dry_run:
            raise DryRun(f"Dry run: no call was made. Optimizing takes at most {job.budget:,}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        judge, spare = job.judge(runtime), calls - 2 * len(held_out)
        with job.language_model(runtime) as model:
            for name, predictor in list(program.items()):

                def rewriter(candidate: Any, name: str = name) -> Any:
                    return job.rewriter({name: candidate}, model, judge, job.seed)

                tuner = Tuner(rewriter, judge, predictor)
                if job.optimizer == "gepa":
                    tuned = tuner.gepa(training, spare, job.seed)
                else:
                    tuned = tuner.bootstrap(training[:spare], job.demos)
                before, after = (tuner.evaluate(each, held_out) for each in (predictor, tuned))
                results.append(Tuned(name, len(held_out), before, after))
                if results[-1].adopted:
                    program[name] = tuned
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(dump_program(program), encoding="utf-8")
    draft.replace(path)
    return results


def _references(
    job: Optimization, calls: int, runtime: Runtime
) -> tuple[list[Reference], list[Reference]]:
    """Those to tune on, and those held out, which come from other articles."""
    import itertools

    import numpy as np

    from .core.splits import split_by_size
    from .generators.synthetic.pool import ReferencePool
    from .generators.synthetic.references import ChooseReferences

    choose = ChooseReferences(job.references, job.max_words, job.seed)
    pool = ReferencePool(job.source, choose, runtime, job, job.limit or 2 * calls)
    articles, sizes = np.unique(pool.articles, return_counts=True)
    held = set(
        articles[split_by_size(articles, sizes, {"a": 0.5, "b": 0.5}, job.seed) == 1].tolist()
    )
    training = list(itertools.islice((each for each in pool if each.article not in held), calls))
    count = calls // (3 if job.optimizer == "bootstrap" else 6)
    held_out = list(itertools.islice((each for each in pool if each.article in held), count))
    if len(training) < 2 or not held_out:
        raise PairsmithError(
            f"The source gave {len(pool)} references from {len(articles)} articles, too few to "
            "tune on some and hold out others. Give more articles, or raise --limit."
        )
    return training, held_out
