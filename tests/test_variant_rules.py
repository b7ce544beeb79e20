import difflib
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsmith.core.sources.documents.reader import map_documents
from pairsmith.generators.synthetic import layouts, wording
from pairsmith.generators.synthetic.guidance import steering_for
from pairsmith.generators.synthetic.judge import Candidate, Judge
from pairsmith.generators.synthetic.kinds import BUILT_IN, GENERATED_NEGATIVE
from pairsmith.generators.synthetic.references import ChooseReferences, Reference, Run
from pairsmith.generators.synthetic.rules import Fault
from pairsmith.generators.synthetic.spans import Shortlister, choose_negatives

SCORER = "cross-encoder/stsb-distilroberta-base"
TEXT = "For decades the river flooded Marlow each spring, and 300 people left the three villages."
GOOD = (
    "Over decades Marlow was flooded by the river every spring, "
    "and 300 residents quit the 3 villages."
)
BEFORE = "The town of Marlow lies below the Orne hills in a wide and fertile valley."
SYNONYM = BUILT_IN["synonym"]


def reference(text=TEXT, before=BEFORE):
    passage = f"{before} {text}"
    run, other = Run(1, 1, len(before) + 1, len(passage)), Run(0, 0, 0, len(before))
    return Reference("1", 1, passage, run, (other,))


@pytest.fixture
def judge(runtime):
    return Judge(SCORER, "facebook/bart-large-mnli", True, runtime)


def test_each_fault_is_named(judge):
    faults = {
        GOOD: None,
        GOOD.replace("the river", "the Orne river"): None,
        GOOD.replace("300", "300.0"): None,
        "": Fault.INCOMPLETE,
        GOOD[:-10]: Fault.INCOMPLETE,
        f"Sure! {GOOD}": Fault.CHAT,
        f"Here is the paraphrase: {GOOD}": Fault.CHAT,
        f"{GOOD}\nI hope that helps.": Fault.CHAT,
        "La rivière a inondé Marlow, et 300 personnes ont quitté les 3 villages.": Fault.LANGUAGE,
        TEXT: Fault.COPY,
        TEXT.upper().replace(",", ""): Fault.COPY,
        TEXT.replace("each", "every"): Fault.COPY,
        GOOD.replace("300", "30"): Fault.NUMBERS,
        GOOD.replace("the 3", "the four"): Fault.NUMBERS,
        GOOD.replace("the 3", "the"): Fault.NUMBERS,
        GOOD.replace("decades", "centuries"): Fault.TERM,
        GOOD.replace("was", "wasn't"): Fault.POLARITY,
        GOOD.replace("the river", "the Seine"): Fault.NEW_NAME,
        GOOD.replace("Over decades", "Gloucestershire's"): Fault.NEW_NAME,
        GOOD.replace("Marlow", "it"): Fault.LOST_NAME,
        GOOD.replace("river", "river river"): Fault.REPEATS,
        "Marlow's 3 villages lost 300.": Fault.LENGTH,
    }
    assert {text: judge.rules.fault(text, SYNONYM, reference(), []) for text in faults} == faults
    sibling = GOOD.replace("quit", "fled")
    assert judge.rules.fault(GOOD, SYNONYM, reference(), [sibling]) == Fault.SIBLING


def test_a_text_in_another_script_is_judged_by_the_same_rules(judge):
    hindi = reference(
        "यह नदी हर साल ३०० घरों को बहा ले जाती है।", "यह गाँव पहाड़ों के नीचे एक चौड़ी घाटी में बसा हुआ है।"
    )
    faults = {
        "प्रति वर्ष 300 मकान इस नदी में बह जाते हैं।": None,
        "प्रति वर्ष 400 मकान इस नदी में बह जाते हैं।": Fault.NUMBERS,
        "Every year the river sweeps 300 houses away.": Fault.LANGUAGE,
    }
    assert {text: judge.rules.fault(text, SYNONYM, hindi, []) for text in faults} == faults


def test_the_nli_model_rejects_a_changed_fact_and_accepts_it_as_a_negative(judge):
    source = reference("The home team won the final match after a long and rainy afternoon.")
    same = "After a long, rainy afternoon, the final match was won by the home team."
    changed = source.text.replace("won", "lost")
    kept, rejected, negative, refused = judge.verdicts(
        [
            Candidate(text, kind, source)
            for kind in (SYNONYM, GENERATED_NEGATIVE)
            for text in ((same, changed) if kind is SYNONYM else (changed, same))
        ]
    )
    assert kept > 0.9
    assert isinstance(negative, float)
    assert (rejected, refused) == (Fault.NOT_ENTAILED, Fault.NOT_CONTRADICTED)


@given(
    st.lists(st.sampled_from("abcd"), min_size=8, max_size=30),
    st.integers(0, 29),
    st.integers(0, 4),
)
def test_a_near_copy_is_a_word_ratio_above_nine_tenths(first, start, count):
    second = [*first[:start], *"x" * count, *first[start + count :]]
    ratios = [
        difflib.SequenceMatcher(None, *pair).ratio() for pair in ((first, second), (second, first))
    ]
    assert wording.is_near_copy(" ".join(first), " ".join(second)) == (max(ratios) > 0.9)


@pytest.mark.parametrize(
    ("target", "scores"), [(0.9, [0.97, 0.9, 0.85, 0.6]), (0.85, [0.95, 0.8, 0.85, 0.9])]
)
def test_variants_are_chosen_by_the_documented_weights(target, scores):
    names, count = list("abcd"), 4000
    columns = {"reference": [f"text {n}" for n in range(count)], "negative": ["no"] * count}
    for name, score in zip(names, scores, strict=True):
        columns |= {name: [name] * count, f"{name}_score": [score] * count}
    chosen = layouts.choose(names, target, 42, pa.table(columns))
    weights = np.exp(-((np.array(scores) - target) ** 2) / (2 * 0.05**2))
    shares = [chosen["positive"].to_pylist().count(name) / count for name in names]
    assert shares == pytest.approx(weights / weights.sum(), abs=0.025)
    assert chosen["score"].to_pylist() == [
        scores[names.index(n)] for n in chosen["positive"].to_pylist()
    ]


def test_a_further_run_is_scored_only_while_it_may_win():
    passage = "ref a b c d"
    run, *others = (
        Run(n, n, at, at + len(word))
        for n, (at, word) in enumerate(zip((0, 4, 6, 8, 10), passage.split(), strict=True))
    )
    guesses = SimpleNamespace(guesses=lambda *_: [np.array([0.5, 0.6, 0.1, 0.45], np.float32)])

    def chosen(**true):
        scorer = SimpleNamespace(score=lambda _, texts: np.array([true[text] for text in texts]))
        reference = Reference("1", 1, passage, run, tuple(others))
        (negative,) = choose_negatives([reference], scorer, guesses)
        return negative.text, negative.scored

    assert chosen(b=0.6) == ("b", 1)
    assert chosen(b=0.3, a=0.55) == ("a", 2)


def test_the_shortlist_finds_the_negative_that_scoring_every_run_does(judge, runtime):
    from sentence_transformers import CrossEncoder

    references = references_in(Path(__file__).parents[1] / "app/sample/paraphrases", runtime, 1)
    runs = [[each.of(run) for run in each.others] for each in references]
    peer = CrossEncoder(SCORER)
    best = [
        texts[peer.predict([(each.text, text) for text in texts]).argmax()]
        for each, texts in zip(references, runs, strict=True)
    ]
    exhaustive = choose_negatives(references, judge.scorer, None)
    shortlister = Shortlister(SCORER, "sentence-transformers/all-MiniLM-L6-v2", runtime)
    quick = choose_negatives(references, judge.scorer, shortlister)
    for chosen, misses in ((exhaustive, 1), (quick, 2)):
        assert sum(each.text != text for each, text in zip(chosen, best, strict=True)) <= misses
    assert sum(each.scored for each in quick) < sum(each.runs for each in quick)
    assert choose_negatives([], judge.scorer, shortlister) == []


def test_a_retry_is_steered_by_what_went_wrong():
    kind, source = BUILT_IN["conceptual_overlap"], reference()
    first = steering_for(kind, source, [], [])
    after_copy = steering_for(kind, source, [(TEXT, Fault.COPY)], [])
    after_error = steering_for(kind, source, [("It was a tornado.", Fault.NOT_ENTAILED)], [])
    assert after_copy.run_penalty > first.run_penalty
    assert after_error.anchor > first.anchor
    assert any("tornado" in words for words, _ in after_error.avoided)
    swapped = TEXT.replace("flooded", "burned").replace("people", "goats")
    retry = steering_for(SYNONYM, source, [(swapped, Fault.NOT_ENTAILED)], [])
    replaceable = {word for words, _ in retry.avoided for word in words}
    assert retry.swaps
    assert len({"flooded", "people"} & replaceable) == 1


def references_in(source, runtime, per_article=3):
    batches = map_documents(ChooseReferences(per_article, 45, 42), source, runtime)
    return [each for found, _ in batches for each in found]


def test_references_are_prose_and_never_headings_lists_or_categories(tmp_path, runtime):
    prose = [
        f"The mill on the {word} bank was rebuilt by the family that owned it."
        for word in ("left", "right", "far", "near", "high")
    ]
    lines = [
        "# A long heading about the old mill and all those who worked there",
        " ".join(prose[:3]),
        "- A listed item that is long enough to pass for a sentence of prose.",
        " ".join(prose[3:]),
        "Mills that were built in the nineteenth century in the north of the country",
    ]
    (tmp_path / "mill.md").write_text("\n\n".join(lines))
    found = references_in(tmp_path / "mill.md", runtime)
    assert len(found) > 1
    for each in found:
        for text in (each.text, *map(each.of, each.others)):
            assert text in lines[1] or text in lines[3]
        assert not any(
            sentence in each.text and sentence in each.of(run)
            for run in each.others
            for sentence in prose
        )


def test_references_of_real_articles_are_their_own_words(data, runtime):
    import pyarrow.parquet as pq

    articles = pq.read_table(data / "wiki_hub/articles.parquet")["text"].to_pylist()
    found = references_in(data / "wiki_hub", runtime)
    assert len(found) > 1500
    for each in found:
        assert "".join(each.text.split()) in "".join(articles[int(each.document_id) - 1].split())
        assert re.search(r"[.!?…]\W*\Z", each.text)
        assert "\n" not in each.text
