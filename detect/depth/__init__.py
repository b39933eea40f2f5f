"""Depth templates: the sliding-window scan and its verifier."""
