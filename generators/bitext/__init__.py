"""Mining parallel sentences."""
