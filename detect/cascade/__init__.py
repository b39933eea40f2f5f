"""Haar cascades, compatible with OpenCV."""
