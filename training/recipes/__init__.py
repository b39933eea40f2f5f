"""Datasets and training steps that only the built-in models use."""
