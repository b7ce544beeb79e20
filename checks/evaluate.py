"""Scoring a model on one split, by the measure that fits the columns."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints, Keys, among, distinct
from ..core.errors import PairsmithError, unknown_name
from ..core.models.encoder import Role
from ..core.models.scorer import Scorer
from ..core.randomness import generator, mix, uniform
from ..core.runtime import Runtime
from ..core.search.exact import top_k
from .coherence import best_cut, coherence, random_baseline
from .judge import Judge
from .opening import open_dataset
from .pairs import Gatherer, Pairs, laid_out
from .settings import Evaluating

type Measures = dict[str, float]

_VALIDATION = ("validation", "valid", "val", "dev")
_DEPTH = 10


@dataclass(frozen=True)
class Result:
    task: str
    measures: Measures
    baselines: dict[str, Measures] = field(default_factory=dict)
    threshold: float | None = None
    tuned_on: str | None = None
    """The split on which the threshold was chosen, or the classifier fitted."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Evaluation(Result):
    dataset: str
    config: str
    split: str
    model: str
    rows: int


def run_evaluation(settings: Evaluating, runtime: Runtime) -> Evaluation:
    dataset = open_dataset(settings.dataset, runtime, settings.config, default_only=True).complete()
    ((config, splits),) = dataset.configs.items()
    name, tuning_name = _splits(splits, settings.split or dataset.split)
    layout, batches = laid_out({s: splits[s] for s in (name, tuning_name) if s}, settings)
    gatherer = Gatherer(runtime)
    gatherer.add(layout, batches if layout.label else {name: batches[name]})
    (read,) = gatherer.finish()
    pairs = _sample(read[name], settings.limit, settings.seed)
    tuning = None
    if tuning_name and pairs.kind in ("binary", "classes", "segments"):
        tuning = _sample(read[tuning_name], settings.tuning_rows, settings.seed)
    judge = Judge(settings.model, settings, runtime)
    with runtime.progress.task("Evaluating"):
        result = _measure(pairs, tuning, judge, settings.seed, runtime)
    rows = len(np.unique(pairs.rows))
    if (left_out := min(pairs.size, settings.limit or pairs.size) - rows) > 0:
        note = f"{left_out:,} rows without a label or two texts were left out."
        result = dataclasses.replace(result, notes=(*result.notes, note))
    model = judge.model.checkpoint.name
    return Evaluation(
        **vars(result), dataset=dataset.name, config=config, split=name, model=model, rows=rows
    )


def _splits(splits: Mapping[str, Any], asked: str | None) -> tuple[str, str | None]:
    """The split to score, and another, never a test split, on which to tune."""
    if asked and asked not in splits:
        raise unknown_name("split", asked, splits)
    name = asked or next(s for s in ("test", *_VALIDATION, *splits) if s in splits)
    others = (s for s in (*_VALIDATION, "train") if s in splits and not name.startswith(s))
    return name, next(others, None)


def _sample(pairs: Pairs, limit: int | None, seed: int) -> Pairs:
    usable = ~np.isnan(pairs.labels) & (~pairs.blank | (pairs.kind == "segments"))
    if not usable.any():
        raise PairsmithError(f"No row of {pairs.name} has a label and two texts. Try --split.")
    rows = np.unique(pairs.rows[usable])
    chosen = rows[np.argsort(uniform(rows.astype(np.uint64), seed, "evaluate"))[:limit]]
    return pairs.where(usable & np.isin(pairs.rows, chosen))


def _measure(
    pairs: Pairs, tuning: Pairs | None, judge: Judge, seed: int, runtime: Runtime
) -> Result:
    if pairs.kind == "pairs" and isinstance(judge.model, Scorer):
        return _ranking(_with_distractors(pairs, seed), judge, "ranking among random texts")
    if pairs.kind == "pairs":
        return _retrieval(pairs, judge, runtime)
    if len(np.unique(pairs.labels)) < 2 or (tuning and len(np.unique(tuning.labels)) < 2):
        flat = pairs if len(np.unique(pairs.labels)) < 2 or not tuning else tuning
        raise PairsmithError(f"The rows read from {flat.name} all have one label. Give more rows.")
    if pairs.kind == "tuples":
        return _ranking(pairs, judge, "triplets")
    if pairs.kind == "scores":
        return _similarity(pairs, judge)
    if pairs.kind == "binary":
        return _binary(pairs, tuning, judge)
    if pairs.kind == "segments":
        return _coherence(pairs, _required(tuning, pairs), judge, seed)
    return _classes(pairs, tuning, judge)


def _required(tuning: Pairs | None, pairs: Pairs) -> Pairs:
    if tuning is None:
        raise PairsmithError(
            f"Scoring {pairs.name} takes a validation or train split besides, on which to tune. "
            "Give the folder that holds both."
        )
    return tuning


def _similarity(pairs: Pairs, judge: Judge) -> Result:
    from scipy.stats import pearsonr, spearmanr

    scores = judge.scores(pairs)
    spearman, pearson = (measure(scores, pairs.labels)[0] for measure in (spearmanr, pearsonr))
    return Result("similarity", {"spearman": float(spearman), "pearson": float(pearson)})


def _binary(pairs: Pairs, tuning: Pairs | None, judge: Judge) -> Result:
    from sklearn.metrics import average_precision_score, roc_auc_score

    scores, truth = judge.scores(pairs), pairs.positive
    ranking = {
        "average_precision": float(average_precision_score(truth, scores)),
        "roc_auc": float(roc_auc_score(truth, scores)),
    }
    if tuning is None:
        note = "Accuracy and macro-F1 take a validation or train split, to choose a threshold on."
        return Result("classification", ranking, notes=(note,))
    threshold = _best_threshold(tuning, judge.scores(tuning))
    measures = _agreement(truth, scores >= threshold) | ranking
    return Result("classification", measures, _majority(pairs), threshold, tuning.name)


def _best_threshold(pairs: Pairs, scores: Floats) -> float:
    """Halfway between the two scores that part the labels with the best macro-F1."""
    from sklearn.metrics import roc_curve

    ones, zeros = pairs.positive.sum(), pairs.negative.sum()
    false_rate, true_rate, cuts = roc_curve(pairs.positive, scores, drop_intermediate=False)
    hits, false = true_rate * ones, false_rate * zeros
    wrong = false + ones - hits
    f1 = hits / (2 * hits + wrong) + (zeros - false) / (2 * (zeros - false) + wrong)
    best = 1 + int(f1[1:].argmax())
    return float(cuts[best : best + 2].mean())


def _classes(pairs: Pairs, tuning: Pairs | None, judge: Judge) -> Result:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    names, tuned_on = [name.lower() for name in pairs.classes], None
    if isinstance(judge.model, Scorer) and sorted(judge.model.labels) == sorted(names):
        meant = np.array([names.index(label) for label in judge.model.labels])
        guesses = meant[judge.features(pairs).argmax(axis=1)]
    else:
        tuning = _required(tuning, pairs)
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
        guesses = probe.fit(judge.features(tuning), tuning.labels).predict(judge.features(pairs))
        tuned_on = tuning.name
    measures = _agreement(pairs.labels, guesses)
    return Result("classification", measures, _majority(pairs), tuned_on=tuned_on)


def _agreement(truth: NDArray[Any], guesses: NDArray[Any]) -> Measures:
    from sklearn.metrics import accuracy_score, f1_score

    return {
        "accuracy": float(accuracy_score(truth, guesses)),
        "macro_f1": float(f1_score(truth, guesses, average="macro")),
    }


def _majority(pairs: Pairs) -> dict[str, Measures]:
    commonest = np.bincount(pairs.labels.astype(np.int64)).argmax()
    return {"commonest label": _agreement(pairs.labels, np.full(len(pairs), commonest))}


def _ranking(pairs: Pairs, judge: Judge, task: str) -> Result:
    """Each positive against the negatives of its row. A tie counts as a mistake."""
    scores, negative = judge.scores(pairs), pairs.negative
    order = np.lexsort((~negative, -scores, pairs.rows))
    rows, negative = pairs.rows[order], negative[order]
    counts = np.bincount(rows, negative)
    above = negative.cumsum() - (counts.cumsum() - counts)[rows]
    contested = ~negative & (counts[rows] > 0)
    if not contested.any():
        raise PairsmithError(f"No row of {pairs.name} has both a positive and a negative.")
    above, rivals = above[contested], counts[rows[contested]]
    measures = {"triplet_accuracy": float(1 - above.sum() / rivals.sum())}
    if rivals.max() > 1:
        measures |= {
            "accuracy@1": float((above == 0).mean()),
            "mrr": float((1 / (above + 1)).mean()),
        }
    return Result(task, measures, {"chance": {"triplet_accuracy": 0.5}})


def _with_distractors(pairs: Pairs, seed: int) -> Pairs:
    """A cross-encoder cannot score all pairs, so each gets nine other rows' texts as negatives."""
    others = generator(0, seed, "distractors").integers(len(pairs), size=(len(pairs), _DEPTH))
    others[:, 0] = np.arange(len(pairs))
    own = np.repeat(np.arange(len(pairs)), _DEPTH)
    true = np.arange(others.size) % _DEPTH == 0
    known = among(
        mix(pairs.left[own], pairs.right[others.ravel()]), _ordered(pairs.left, pairs.right)
    )
    return dataclasses.replace(
        pairs,
        rows=own.astype(np.int32),
        first=pairs.first[own],
        second=pairs.second[others.ravel()],
        column=pairs.column[own],
        labels=true.astype(np.float64),
    ).where(true | ~known)


def _ordered(left: Keys, right: Keys) -> Keys:
    return distinct(mix(left, right))


def _retrieval(pairs: Pairs, judge: Judge, runtime: Runtime) -> Result:
    """Each distinct text looks among all of the other side. Any of its partners counts."""

    def side(positions: NDArray[Any], role: Role) -> tuple[Keys, Floats]:
        keys, firsts = np.unique(pairs.pool.keys[positions], return_index=True)
        vectors, rows = judge.vectors(pairs, positions[firsts], role)
        return keys[np.argsort(rows)], vectors

    (left, queries), (right, documents) = side(pairs.first, "query"), side(pairs.second, "document")
    forward: Ints = top_k(queries, documents, _DEPTH, runtime)[1]
    backward: Ints = top_k(documents, queries, _DEPTH, runtime)[1]
    true = _ordered(pairs.left, pairs.right)
    measures = {}
    for direction, hits in {
        "forward": among(mix(left[:, None], right[forward]), true),
        "backward": among(mix(left[backward], right[:, None]), true),
    }.items():
        measures[f"{direction}_accuracy@1"] = float(hits[:, 0].mean())
        measures[f"{direction}_mrr@10"] = float(
            (hits.any(axis=1) / (hits.argmax(axis=1) + 1)).mean()
        )
    note = f"{len(left):,} distinct first texts and {len(right):,} second texts were searched."
    return Result("retrieval", measures, notes=(note,))


def _coherence(pairs: Pairs, tuning: Pairs, judge: Judge, seed: int) -> Result:
    def by_document(split: Pairs, values: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(values, np.flatnonzero(np.diff(split.rows)) + 1)

    threshold = best_cut(
        by_document(tuning, tuning.negative), by_document(tuning, judge.scores(tuning))
    )
    truth = by_document(pairs, pairs.negative)
    measures = coherence(truth, by_document(pairs, judge.scores(pairs) < threshold))
    baselines = {
        "random boundaries": random_baseline(truth, seed),
        "no boundaries": coherence(truth, [np.zeros_like(true) for true in truth]),
    }
    return Result("coherence", measures, baselines, threshold, tuning.name)
