"""Pairs of paragraphs, labelled by the structure of their documents."""
