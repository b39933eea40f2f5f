"""Training of depth templates."""
