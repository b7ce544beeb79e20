"""Finding and choosing negatives."""
