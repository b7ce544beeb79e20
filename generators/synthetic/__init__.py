"""Text written by a language model, through DSPy."""
