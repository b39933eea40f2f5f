"""Aggregation of per-frame detections into events."""
