"""The dataset folder: shards, manifest, and replacing both as a whole."""
