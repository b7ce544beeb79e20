"""The sentence splitter."""


def split_sentences(paragraph: str, language: str = "en") -> list[str]:
    """The sentences of a paragraph, each an exact substring of it, without outer spaces.

    `language` is a code such as `hi`, and chooses the abbreviations that do not end a sentence.
    """
    import sentencex

    pieces = sentencex.segment(language or "en", paragraph)
    return [sentence for piece in pieces if (sentence := piece.strip())]
