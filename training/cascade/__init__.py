"""Training of Haar cascades."""
