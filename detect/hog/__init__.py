"""The HOG + SVM detector for photos."""
