import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsmith.core.errors import PairsmithError
from pairsmith.core.language import identify, language
from pairsmith.core.numbers import numbers, numbers_disagree

ZEROS = "0०০੦૦୦௦౦೦൦٠"
HINDI = "परीक्षा के दिनों में पुस्तकालय देर शाम तक खुला रहता है और बहुत से छात्र वहाँ पढ़ते हैं।"
MARATHI = "परीक्षेच्या दिवसांत ग्रंथालय संध्याकाळी उशिरापर्यंत उघडे असते आणि अनेक विद्यार्थी तिथे अभ्यास करतात."


@given(st.integers(0, 10**12), st.sampled_from(ZEROS))
def test_a_number_reads_the_same_in_every_script(number, zero):
    digits = str.maketrans("0123456789", "".join(chr(ord(zero) + n) for n in range(10)))
    assert numbers(f"about {number:,} of them".translate(digits)) == {str(number)}


@pytest.mark.parametrize(
    ("first", "second", "disagree"),
    [
        ("It costs 100,000.", "इसकी क़ीमत १,००,००० है।", False),
        ("It weighs 1,500.50 kg.", "Es wiegt 1.500,5 kg.", False),
        ("2.5 million people", "25 लाख लोग", False),
        ("at 11:35 pm", "um 23.35 Uhr", False),
        ("5 cows in 1990", "१९९० में पाँच गायें", False),
        ("Room 12", "कमरा १३", True),
        ("100 rupees", "१००० रुपये", True),
        ("1.5 metres", "१५ मीटर", True),
        ("5 cows in 1990", "१९९० में ६ गायें", True),
    ],
)
def test_numbers_disagree_only_where_each_side_has_one_of_its_own(first, second, disagree):
    assert numbers_disagree(first, second) == numbers_disagree(second, first) == disagree


def test_any_usual_code_names_the_language():
    assert language("hi") == language("hin") == language("hin_Deva")
    assert (language("ory").code, language("sr-Latn").script) == ("or", "Latn")
    with pytest.raises(PairsmithError, match="'hindi' is not a language code"):
        language("hindi")


def test_script_allows_for_borrowed_names():
    assert language("hi").has_script_of("Google ने नया Android फ़ोन पेश किया")
    assert not language("hi").has_script_of("Click here to read in हिंदी or in English")
    assert not language("en").has_script_of("12 + 34")
    assert language("ja").has_script_of("東京タワーに行きます")


def test_languages_of_one_script_are_told_apart():
    assert (language("hi").rival_in(HINDI), language("hi").rival_in(MARATHI)) == (None, "mr")
    assert language("brx").rival_in(HINDI) is None  # Bodo, which the detector does not know


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_can_be_identified(text):
    assert (code := identify(text)) is None or language(code).code == code
