"""Training of keypoint models."""
