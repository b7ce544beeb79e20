import itertools
import random
import string

from pairsmith.core.near_duplicates import near_groups


def jaccard(first, second):
    a, b = ({f"{text}\n"[n : n + 5] for n in range(len(text) - 3)} for text in (first, second))
    return len(a & b) / len(a | b)


def test_groups_agree_with_comparing_every_pair(runtime):
    draw, texts = random.Random(0), []
    for letters in (string.ascii_lowercase, "कखगघचछजझटठडढतथदधनपफबभमयरलवशसह") * 75:
        words = ["".join(draw.choices(letters, k=5)) for _ in range(draw.choice([3, 8, 20, 90]))]
        texts.append(" ".join(words))
        for _ in range(draw.randint(1, 1 + len(words) // 5)):
            words[draw.randrange(len(words))] = "".join(draw.choices(letters, k=4))
        texts.append(" ".join(words))
    groups = near_groups(texts, runtime)
    found = {(a, b) for a, b in itertools.combinations(range(300), 2) if groups[a] == groups[b]}
    true = {(n, n + 1) for n in range(0, 300, 2) if jaccard(texts[n], texts[n + 1]) >= 0.75}
    assert 30 < len(true) < 120
    assert found <= true and len(found) >= 0.97 * len(true)


def test_short_texts_with_other_numbers_are_not_near(runtime):
    texts = [f"The night train to the coast leaves from platform {n}" for n in range(300)]
    texts += ["the nihgt train to the coast leaves from platform 17!", "", "a", "b"]
    groups = near_groups(texts, runtime)
    assert groups[300] == groups[17] and len(set(groups)) == len(texts) - 1
    assert len(near_groups([], runtime)) == 0
