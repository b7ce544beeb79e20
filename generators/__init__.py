"""The algorithms. They write no dataset files."""
