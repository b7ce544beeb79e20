"""Dataset cards and their plots, rendered from a manifest."""
