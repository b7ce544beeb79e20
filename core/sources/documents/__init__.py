"""Documents as sections of paragraphs."""
