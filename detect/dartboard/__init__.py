"""Hough transforms that verify dartboard candidates."""
