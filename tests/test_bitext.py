"""The bitext builder, with LaBSE."""

from importlib.resources import files

import numpy as np
import pytest
from datasets import concatenate_datasets, load_dataset
from toy import contents

import pairsmith
from pairsmith.builders.bitext import Bitext
from pairsmith.core.errors import PairsmithError
from pairsmith.core.machine import Machine
from pairsmith.core.models.encoder import Encoder
from pairsmith.core.runtime import start

SAMPLE = files("pairsmith") / "sample" / "bitext"
SOURCES = {"en": str(SAMPLE / "en.txt"), "hi": str(SAMPLE / "hi.txt")}
GOLD = dict(line.split("\t") for line in (SAMPLE / "gold.tsv").read_text("utf-8").splitlines())
TEXT_COLUMNS = ("source", "target", "sentence1", "sentence2")
BOIL, MOON = "Boil the water before you drink it.", "The moon has no light of its own."
BENGALI = {
    BOIL: "পান করার আগে জল ফুটিয়ে নিন।",
    MOON: "চাঁদের নিজের কোনো আলো নেই।",
    "Children learn languages faster than adults do.": "শিশুরা বড়দের চেয়ে দ্রুত ভাষা শেখে।",
    "Octopuses have three hearts.": "অক্টোপাসের তিনটি হৃৎপিণ্ড আছে।",
    "Chess was his only hobby.": "দাবা ছিল তার একমাত্র শখ।",
}


def write(path, lines):
    path.write_text("\n".join(lines), "utf-8")
    return path


def build(out, source=SOURCES, **settings):
    return pairsmith.build(Bitext(source, **settings), out, quiet=True)


def rows(folder, config):
    return concatenate_datasets(list(load_dataset(str(folder), config).values())).to_list()


def pairs(folder, config="en-hi"):
    return {(row["source"], row["target"]) for row in rows(folder, config)}


def dropped(manifest, stage):
    return next(found.dropped for found in manifest.stages if found.name == stage)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """Hindi in two sources, with a second translation, then English and Bengali."""
    folder = tmp_path_factory.mktemp("three")
    more = write(folder / "more.txt", [GOLD[MOON], "चाँद की अपनी कोई रोशनी नहीं है।"])
    bengali = write(folder / "bn.txt", BENGALI.values())
    return {"hi": [SOURCES["hi"], more], "en": SOURCES["en"], "bn": bengali}


def test_the_sample_gives_its_gold_pairs_with_their_exact_cosines(tmp_path):
    manifest = build(tmp_path)
    found = rows(tmp_path, "en-hi")
    assert list(found[0]) == ["source", "target", "score"]
    assert {row["source"]: row["target"] for row in found} == GOLD
    assert dropped(manifest, "Select en-hi")["numbers disagree"] == 1
    with start(Machine(quiet=True)) as runtime:
        encode = Encoder("sentence-transformers/LaBSE", runtime).encode
        left, right = (encode([row[side] for row in found]) for side in ("source", "target"))
    assert [row["score"] for row in found] == pytest.approx((left * right).sum(axis=1), abs=1e-6)
    card = (tmp_path / "README.md").read_text("utf-8")
    assert "| en-hi | 24 | log odds" in card and manifest.assets[0].path in card


def test_three_languages_pivot_and_paraphrase_with_no_text_in_two_splits(tmp_path, three):
    manifest = build(tmp_path, three, keep_all=True, splits={"train": 0.5, "test": 0.5})
    names = [config.name for config in manifest.configs]
    assert names == ["hi-en", "en-bn", "hi-bn", "paraphrases", "raw"]
    assert pairs(tmp_path, "en-bn") == set(BENGALI.items())
    moons = {GOLD[MOON], "चाँद की अपनी कोई रोशनी नहीं है।"}
    [paraphrase] = rows(tmp_path, "paraphrases")
    assert {paraphrase["sentence1"], paraphrase["sentence2"]} == moons

    raw = rows(tmp_path, "raw")
    pivoted = {row["pivot"]: row for row in raw if row["languages"] == "hi-bn"}
    assert pivoted.keys() == GOLD.keys() & BENGALI.keys()
    assert (pivoted[BOIL]["source"], pivoted[BOIL]["target"]) == (GOLD[BOIL], BENGALI[BOIL])
    twice = next(row for row in raw if row["source"] == GOLD[MOON])
    assert [origin.split(":")[0] for origin in twice["source_origins"]] == ["hi.txt", "more.txt"]

    texts = {"train": set(), "test": set()}
    for name in names:
        for split, table in load_dataset(str(tmp_path), name).items():
            texts[split].update(*(table[c] for c in table.column_names if c in TEXT_COLUMNS))
    assert texts["train"] and texts["test"] and not texts["train"] & texts["test"]
    assert pairsmith.audit(tmp_path, quiet=True).clean


def test_paraphrases_can_be_asked_for_beside_one_to_one_pairs(tmp_path, three):
    build(tmp_path, three, configs=("hi-en", "paraphrases"))
    assert (len(rows(tmp_path, "hi-en")), len(rows(tmp_path, "paraphrases"))) == (len(GOLD), 1)


def test_exclude_takes_a_benchmark_or_an_earlier_release(tmp_path):
    benchmark = write(tmp_path / "test.tsv", [f"{BOIL.upper()}\tकुछ और।", f"Other.\t{GOLD[MOON]}"])
    manifest = build(tmp_path / "first", exclude=(benchmark,))
    assert dropped(manifest, "Select en-hi")["excluded"] == 2
    build(tmp_path / "second", exclude=(tmp_path / "first",))
    assert pairs(tmp_path / "second") == {(BOIL, GOLD[BOIL]), (MOON, GOLD[MOON])}


def test_an_untranslated_copy_does_not_take_the_translations_place(tmp_path):
    copies = write(tmp_path / "copies.txt", [BOIL.lower(), "Octopuses have three hearts (1)"])
    source = {**SOURCES, "hi": [SOURCES["hi"], copies]}
    manifest = build(tmp_path / "out", source, check_language=False)
    assert pairs(tmp_path / "out") == set(GOLD.items())
    assert dropped(manifest, "Select en-hi")["untranslated copy"] == 2


@pytest.mark.parametrize("count", [1, 3, 5, 15])
def test_a_handful_of_sentences_are_paired(tmp_path, count):
    english = [MOON, *(text for text in GOLD if text != MOON)][:count]
    hindi = write(tmp_path / "hi", sorted(GOLD[text] for text in english))
    build(tmp_path / "out", {"en": write(tmp_path / "en", english), "hi": hindi})
    assert pairs(tmp_path / "out") == {(text, GOLD[text]) for text in english}


def test_workers_and_memory_change_no_byte(tmp_path, three):
    for name, machine in ("a", {"workers": 1}), ("b", {"workers": 3, "memory": "16MB"}):
        pairsmith.build(Bitext(three, keep_all=True), tmp_path / name, quiet=True, **machine)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_unrelated_sources_get_a_message_and_no_dataset(tmp_path):
    english = write(tmp_path / "en", list(GOLD)[:12])
    hindi = write(tmp_path / "hi", list(GOLD.values())[12:])
    with pytest.raises(PairsmithError, match="no translations in common"):
        build(tmp_path / "out", {"en": english, "hi": hindi})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"en": SOURCES["hi"], "hi": SOURCES["en"]}, r"en=hi\.txt.*looks like hi.*swapped"),
        ({"en": SOURCES["en"], "mr": SOURCES["hi"]}, r"mr=hi\.txt.*looks like hi"),
        ({"en": SOURCES["en"], "ta": SOURCES["hi"]}, r"ta=hi\.txt.*looks like hi"),
        ({"en": SOURCES["en"], "hindi": SOURCES["hi"]}, "'hindi' is not a language code"),
        ({"hi": SOURCES["hi"], "hin": SOURCES["hi"]}, "name one language"),
        ({"en": SOURCES["en"]}, "at least two languages"),
    ],
)
def test_a_wrong_language_code_is_named_before_any_model_loads(tmp_path, source, message):
    with pytest.raises(PairsmithError, match=message):
        build(tmp_path, source, encoder=str(tmp_path / "no such model"))


@pytest.mark.parametrize("content", ["", "\n \n"])
def test_an_empty_side_is_named(tmp_path, content):
    with pytest.raises(PairsmithError, match=r"hi=none\.txt is empty"):
        build(tmp_path / "out", {**SOURCES, "hi": write(tmp_path / "none.txt", [content])})


def test_real_assamese_pairs_are_found_among_unpaired_sentences(tmp_path, data):
    english, assamese = (
        (data / "flores200" / "dev" / f"{name}.dev").read_text("utf-8").split("\n")
        for name in ("eng_Latn", "asm_Beng")
    )
    true, ours, theirs = np.split(np.random.default_rng(0).permutation(997)[:110], [30, 70])
    source = {
        "en": write(tmp_path / "en", [english[at] for at in sorted([*true, *ours])]),
        "as": write(tmp_path / "as", [assamese[at] for at in sorted([*true, *theirs])]),
    }
    build(tmp_path / "out", source)
    gold = {(english[at].strip(), assamese[at].strip()) for at in true}
    assert len(pairs(tmp_path / "out", "en-as") ^ gold) <= 2
