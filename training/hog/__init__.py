"""Training of HOG detectors."""
