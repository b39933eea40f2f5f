"""Poses and movements classified from keypoints."""
