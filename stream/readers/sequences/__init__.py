"""Recordings that store one file per frame."""
