"""Comparing releases, checked against Python's own sets."""

import csv
import json
import random

import datasets
import pytest

from pairsmith import PairsmithError, audit, compare
from pairsmith.cli import main


def write(path, pairs, header=("source", "target")):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *pairs])
    return path


def read(path):
    with path.open(newline="") as file:
        return [tuple(row[:-1]) for row in list(csv.reader(file))[1:]]


def release(draw, count, texts=80):
    return [(f"en {draw.randrange(texts)}", f"hi {draw.randrange(texts)}") for _ in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_counts_and_exports_are_those_of_set_algebra(tmp_path, seed):
    draw = random.Random(seed)
    old = release(draw, 70)
    new = [*old[:20], *release(draw, 40, 120), *old[:5]]
    corpora = {code: {f"{code} {n}" for n in draw.sample(range(120), 80)} for code in ("en", "hi")}
    for code, lines in corpora.items():
        (tmp_path / f"{code}.txt").write_text("\n".join(lines))
    write(tmp_path / "old" / "en-hi.csv", [(s.upper(), f"{t}.") for s, t in old])
    write(tmp_path / "new" / "en-hi.csv", new)
    (found,) = compare(
        tmp_path / "old",
        tmp_path / "new",
        corpus={code: tmp_path / f"{code}.txt" for code in corpora},
        export={name: tmp_path / f"{name}.csv" for name in ("new", "C", "F", "G")},
    ).configs
    old, new = set(old), set(new)
    before, after = ({text for pair in pairs for text in pair} for pairs in (old, new))
    added, lost = new - old, old - new
    assert (found.old, found.current, found.kept) == (len(old), len(new), len(old & new))
    assert (found.new, found.lost) == (len(added), len(lost))
    assert found.same_source == sum(s in before for s, _ in added)
    assert found.same_target == sum(t in before for _, t in added)
    assert found.unseen == sum(not before & set(pair) for pair in added)
    assert found.replaced == sum(bool(after & set(pair)) for pair in lost)
    a, b, d, f = {s for s, _ in old}, {s for s, _ in new}, corpora["en"], corpora["hi"]
    e = {t for s, t in old if s in (a - b) & d}
    assert list(found.sets.values()) == list(map(len, (a, b, a - b, d, e, f, e & f)))
    assert read(tmp_path / "new.csv") == sorted(added)
    assert read(tmp_path / "C.csv") == sorted((s.upper(),) for s in a - b)
    assert read(tmp_path / "F.csv") == sorted((t,) for t in f)
    again = sorted((s.upper(), f"{t}.") for s, t in old if s in (a - b) & d and t in f)
    assert again and read(tmp_path / "G.csv") == again


def test_language_pairs_match_in_either_order(tmp_path, capsys):
    write(tmp_path / "old" / "hi-en.csv", [("ek", "one"), ("do", "two"), ("teen", "three")])
    write(tmp_path / "old" / "en-ta.csv", [("one", "onru")])
    write(
        tmp_path / "new" / "en-hi.csv", [("one", "ek"), ("ek", "one"), ("two", "dono"), ("", "x")]
    )
    write(tmp_path / "new" / "en-mr.csv", [("two", "don")])
    assert main(["compare", str(tmp_path / "old"), str(tmp_path / "new"), "--json"]) == 0
    found = {c["config"]: c for c in json.loads(capsys.readouterr().out)["configs"]}
    counts = {name: (c["old"], c["current"], c["new"], c["lost"]) for name, c in found.items()}
    assert counts == {"en-hi": (3, 2, 1, 2), "en-mr": (0, 1, 1, 0), "en-ta": (1, 0, 0, 1)}
    assert (found["en-hi"]["same_source"], found["en-hi"]["same_target"]) == (1, 0)
    assert any("1 new rows have an empty text" in note for note in found["en-hi"]["notes"])


def test_the_union_has_each_pair_once_and_does_not_leak(tmp_path):
    header = ("source", "target", "score")
    old = [("one", "ek", 0.1), ("two", "dono", 0.2), ("both", "dono", 0.3), ("one", "do", 0.4)]
    write(
        tmp_path / "old" / "train.csv", [*old, ("six", "chhah", 0.5), ("chhah", "six", 0.6)], header
    )
    write(tmp_path / "old" / "test.csv", [("ten", "das", 0.7)], header)
    write(tmp_path / "new" / "train.csv", [("one", "ek", 0.8)] * 2, header)
    write(tmp_path / "new" / "test.csv", [("two", "do", 0.9)], header)
    compare(tmp_path / "old", tmp_path / "new", union=tmp_path / "union")
    loaded = datasets.load_dataset(str(tmp_path / "union"))
    assert {split: [tuple(row.values()) for row in rows] for split, rows in loaded.items()} == {
        "train": [("one", "ek", 0.8), ("six", "chhah", 0.5)],
        "test": [
            ("two", "do", 0.9),
            ("two", "dono", 0.2),
            ("both", "dono", 0.3),
            ("ten", "das", 0.7),
        ],
    }
    (stage,) = json.loads((tmp_path / "union" / "pairsmith.json").read_text())["stages"]
    assert (stage["seen"], stage["dropped"]) == (10, {"duplicate": 3, "would join two splits": 1})
    assert audit(tmp_path / "union").clean


def test_the_union_of_triplets_keeps_every_negative(tmp_path):
    header = ("anchor", "positive", "negative")
    old = write(tmp_path / "old.csv", [("a", "p", "x"), ("b", "q", "x"), ("b", "q", "y")], header)
    new = write(tmp_path / "new.csv", [("a", "p", "y"), ("a", "p", "z"), ("a", "p", "z")], header)
    compare(old, new, union=tmp_path / "union")
    rows = datasets.load_dataset(str(tmp_path / "union"), split="train")
    assert ["".join(row.values()) for row in rows] == ["apy", "apz", "bqx", "bqy"]


def test_mistakes_are_named_and_nothing_is_overwritten(tmp_path):
    plain = write(tmp_path / "plain.csv", [("a", "b")])
    labelled = write(tmp_path / "labelled.csv", [("c", "d", 0)], ("source", "target", "label"))
    for options, words in [
        ({"export": {"new": plain}}, "would overwrite"),
        ({"export": {"G": tmp_path / "g.csv"}}, "--corpus"),
        ({"corpus": {"source": plain}}, "each of the two sides"),
        ({"union": tmp_path / "union"}, "differ in their labels"),
        ({"colour": 1}, "no option 'colour'"),
    ]:
        with pytest.raises(PairsmithError, match=words):
            compare(plain, labelled, **options)
    assert plain.read_text() == "source,target\na,b\n"
