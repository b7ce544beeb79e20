"""Encoders, cross-encoders and language models, behind the work cache."""
