"""Audit, compare and evaluate any pair dataset."""
