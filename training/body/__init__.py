"""Training of the person finder and the body network."""
